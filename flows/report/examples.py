"""The report's SQL to copy, over columns that the release counted together."""

from collections.abc import Sequence
from itertools import permutations

from diffgen.domain.columns import Column
from diffgen.results.records import Measurement
from diffgen.spec import Spec
from warehouse.releases.versions import StoredRelease
from warehouse.storage import sql


def example_queries(stored: StoredRelease, tables: Sequence[Measurement]) -> dict[str, str]:
    spec, rows = stored.spec, stored.table("_rows")
    ends = [spec.columns[stored.cut[i].column] for i in (0, -1)]
    pairs = [(a, b) for a, b in _counted_pairs(spec, tables) if a.kind == "category"]
    crossed = _names(next((pair for pair in pairs if pair[1].kind == "category"), ends[-1:]))
    by, name = _names(ends), sql.text(f"{stored.row['name']}_v{stored.row['version']}")
    queries = {
        "Counts, each with its 95% margin": (
            f"SELECT {by}, sum(_noisy_count) AS n,\n  released.margin({name}, count(*)) AS margin\n"
            f"FROM {stored.table()}\nGROUP BY {by} ORDER BY {by};"
        ),
        "Synthetic rows, which take any query written for the source": (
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
    if len(tables) > 1:
        queries["Every noisy table, with the 95% margin of its cells"] = (
            "SELECT _table, count(*) AS cells, max(_margin) AS margin\n"
            f"FROM {stored.table('_counts')}\nGROUP BY _table ORDER BY _table;"
        )
    queries["What each generalized value stands for"] = (
        f"SELECT column_name, value, raw_value, low, high\nFROM {stored.table('_cut')};"
    )
    return queries


def _counted_pairs(spec: Spec, tables: Sequence[Measurement]) -> list[tuple[Column, Column]]:
    """Both ways round. Those that end in the label come first, then those with fewer cells."""
    pairs = dict.fromkeys(
        pair
        for table in tables
        for pair in permutations((axis.column for axis in table.axes if axis.size > 1), 2)
    )
    found = [(spec.columns[a], spec.columns[b]) for a, b in pairs]
    return sorted(found, key=lambda pair: (pair[1].name != spec.label, pair[0].size * pair[1].size))


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(dict.fromkeys(sql.name(column.name) for column in columns))
