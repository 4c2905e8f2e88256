"""Write the report's example queries, over pairs of columns that the rows are known to keep."""

import shlex
from collections.abc import Sequence

from diffgen.schema.columns import Column
from diffgen.spec import Spec
from diffgen.spec.names import LINKS_SUFFIX, REPLICATES_SUFFIX, total_suffix
from diffgen.synthesis.links import Link
from flows.report.group_tables import rows_table
from flows.report.groupings import plain_name
from warehouse.releases.versions import StoredRelease
from warehouse.storage import sql


def example_queries(stored: StoredRelease, links: Sequence[Link]) -> dict[str, str]:
    spec, rows = stored.spec, stored.table("_rows")
    ends = [spec.columns[stored.cut[i].column] for i in (0, -1)]
    pairs = [
        (a, b) for a, b in _kept_pairs(spec.columns, spec.label, links) if a.kind == "category"
    ]
    crossed = _names(next((pair for pair in pairs if pair[1].kind == "category"), ends[-1:]))
    by, name = _names(ends), sql.text(f"{stored.row['name']}_v{stored.row['version']}")
    queries = {
        "Counts of the generalized table, each with its 95% margin": (
            f"SELECT {by}, sum(_noisy_count) AS n,\n  released.margin({name}, count(*)) AS margin\n"
            f"FROM {stored.table()}\nGROUP BY {by} ORDER BY {by};"
        ),
        "Synthetic rows, with the source's column names": (
            f"SELECT {crossed}, round(sum(_weight)) AS n\nFROM {rows}\n"
            f"GROUP BY {crossed} ORDER BY {crossed};"
        ),
    }
    if pair := next((pair for pair in pairs if pair[1].kind in ("integer", "real")), None):
        group, number = (sql.name(column.name) for column in pair)
        if pair[1].sql_type == "VARCHAR":
            number = f"CAST({number} AS DOUBLE)"
        queries["An average by group"] = (
            f"SELECT {group}, avg({number}) AS average\nFROM {rows}\n"
            f"GROUP BY {group} ORDER BY {group};"
        )
    if stored.row.get("margin_factor") is not None:
        queries["A count's margin from the replicates, in plain SQL"] = _by_replicates(stored)
    queries |= _joins(stored) if spec.has_tables else _of_people(spec, rows)
    queries |= _weighted(spec, rows)
    for own in spec.table_specs:
        child = own.table.name if own.position else None
        for total in own.document.totals or ():
            title = " by ".join([f"{child}.{total.of}" if child else total.of, *total.by])
            table = stored.table(total_suffix(total.of, total.by, child))
            queries[f"The sum and mean of {title}, with margins"] = f"FROM {table};"
    if stored.layout.links is not None and len(spec.columns) > 1:
        queries["Which two columns to trust together"] = (
            f"FROM {stored.table(LINKS_SUFFIX)}\nORDER BY verdict, column_a, column_b;"
        )
    if len(stored.layout.tables) > 1:
        queries["Every noisy table, with the 95% margin of its cells"] = (
            "SELECT _table, count(*) AS cells, max(_margin) AS margin\n"
            f"FROM {stored.table('_counts')}\nGROUP BY _table ORDER BY _table;"
        )
    dates = ", low_date, high_date" if any(c.kind == "date" for c in spec.columns) else ""
    queries["What each generalized value stands for"] = (
        f"SELECT column_name, value, raw_value, low, high{dates}\nFROM {stored.table('_cut')};"
    )
    return queries


def ask_command(stored: StoredRelease, public_file: str) -> str:
    """A shell command that asks for the counts of one column, with their margins."""
    column = plain_name(_telling_column(stored.spec).name)
    query = f"SELECT {column}, count(*) AS n FROM {rows_table(stored)} GROUP BY 1 ORDER BY 1"
    if stored.spec.has_tables:
        query = " ".join(_join_query(stored, 1).removesuffix(";").splitlines())
    return shlex.join(["diffgen", "ask", query, "--warehouse", public_file])


def _joins(stored: StoredRelease) -> dict[str, str]:
    root = stored.spec.table.name
    return {
        f"Rows of {own.table.name}, by a column of {root}": _join_query(stored, own.position)
        for own in stored.spec.table_specs[1:]
    }


def _join_query(stored: StoredRelease, position: int) -> str:
    """Count a table's rows by a column of the root, through all the tables between them."""
    schema, joins = stored.spec.schema, list[str]()
    while link := schema.tables[position].foreign_key:
        above = schema.parent_of(position)
        key = plain_name(str(schema.tables[above].key))
        on = f"t{position}.{plain_name(link.column)} = t{above}.{key}"
        joins.insert(0, f"JOIN {rows_table(stored.tables[position])} t{position} ON {on}")
        position = above
    selected = f"SELECT t0.{plain_name(_telling_column(stored.spec).name)}, count(*) AS n"
    return "\n".join([selected, f"FROM {rows_table(stored)} t0", *joins, "GROUP BY 1 ORDER BY 1;"])


def _by_replicates(stored: StoredRelease) -> str:
    """A replicate that lacks a group counts as 0 there."""
    column, release = sql.name(_telling_column(stored.spec).name), stored.row["release_id"]
    return f"""WITH answer AS (
  SELECT {column} AS value, count(*) AS n FROM {stored.table("_rows")} GROUP BY 1
), again AS (
  SELECT {column} AS value, _replicate, count(*) AS n
  FROM {stored.table(REPLICATES_SUFFIX)} GROUP BY 1, 2
)
SELECT answer.value, answer.n, greatest(empty_margin,
  margin_factor * sqrt(avg(pow(coalesce(again.n, 0) - answer.n, 2)))) AS margin
FROM answer
CROSS JOIN range(1, {stored.spec.replicates + 1}) AS numbers(number)
JOIN audit.releases ON release_id = {release}
LEFT JOIN again ON _replicate = number AND again.value IS NOT DISTINCT FROM answer.value
GROUP BY 1, 2, empty_margin, margin_factor ORDER BY 1;"""


def _of_people(spec: Spec, rows: str) -> dict[str, str]:
    ids = spec.table.ids
    if ids.person is None:
        return {}
    person, shown = sql.name(ids.person), sql.name(_telling_column(spec).name)
    queries = {
        "People, and their rows": (
            f"SELECT round(count(DISTINCT {person}) * avg(_weight)) AS people,\n"
            f"  count(*) / count(DISTINCT {person}) AS rows_each\nFROM {rows};"
        )
    }
    if spec.document.order_by:
        place = sql.name(ids.row[0]) if ids.row else "_place"
        if not ids.row:
            rows = f"(SELECT *, row_number() OVER () AS _place FROM {rows})"
        queries["Each person's first row"] = (
            f"SELECT {shown}, round(sum(_weight)) AS people FROM (\n  FROM {rows}\n"
            f"  QUALIFY row_number() OVER (PARTITION BY {person} ORDER BY {place}) = 1\n"
            ") GROUP BY ALL ORDER BY ALL;"
        )
    return queries


def _weighted(spec: Spec, rows: str) -> dict[str, str]:
    if spec.table.weight is None:
        return {}
    weight = f"CAST({sql.name(spec.table.weight)} AS DOUBLE)"
    return {
        "The population, by the survey weight": (
            f"SELECT {sql.name(_telling_column(spec).name)}, "
            f"round(sum({weight} * _weight)) AS population\nFROM {rows}\nGROUP BY ALL ORDER BY ALL;"
        )
    }


def _telling_column(spec: Spec) -> Column:
    """A column that makes a short example: the label if it is a category, or else the smallest."""
    return min(spec.columns, key=lambda c: (c.kind != "category", c.name != spec.label, c.size))


def _kept_pairs(
    columns: Sequence[Column], label: str | None, links: Sequence[Link]
) -> list[tuple[Column, Column]]:
    """Each kept pair, both ways round. Those that end in the label come first, then the smaller."""
    pairs = [link.pair[::way] for link in links if link.verdict == "kept" for way in (1, -1)]
    found = [(columns[a], columns[b]) for a, b in pairs]
    return sorted(found, key=lambda pair: (pair[1].name != label, pair[0].size * pair[1].size))


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(dict.fromkeys(sql.name(column.name) for column in columns))
