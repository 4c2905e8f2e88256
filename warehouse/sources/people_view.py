"""Put each person's rows in order, and give each row its context and its turn, in SQL.

diffgen/privacy/people.py has the definitions, and the same in NumPy. A property test holds the two
together. Every window here is over one person's rows, so no row depends on another person.

The relations that these functions read have `person`, the leaves `c{i}` of the table's own columns
and gaps, and the ticks `t{i}` of `Domain.exact_places`. `order` names the sort keys of the
`raw_order_column`, if any.
"""

from collections.abc import Mapping, Sequence

from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.schema.domain import Domain
from diffgen.schema.rules.conditions import Rule, columns_of
from diffgen.schema.siblings import order_ranks
from warehouse.sources import cell_sql, rule_sql
from warehouse.sources.coded_rows import PEOPLE, VIEW
from warehouse.sources.engine import Engine

_MAX_BIGINT = 2**63 - 1


def make_view(engine: Engine, domain: Domain, rows: str, order: Sequence[str]) -> None:
    """Make the temporary tables PEOPLE, with a row for each person, and VIEW, with all their rows.

    VIEW has the leaves of `Domain.view`, the summed columns' ticks, `person` and `turn`.
    """
    view, context = domain.view, domain.view.context
    assert context
    size = _count_leaf(view, context.size, "n")
    engine.materialize(
        PEOPLE,
        f"SELECT person, n, {size} AS c{context.size}, "
        f"CASE WHEN n > 1 THEN {_salt(engine)} END AS salt "
        f"FROM (SELECT person, count(*) AS n FROM {rows} AS r GROUP BY person) AS counted",
    )
    lagged = {f"c{place}": f"c{i}" for i, place in context.previous.items()}
    started = {step.start for step in context.steps}
    lagged |= {f"t{place}": f"t{i}" for i, place in context.previous.items() if place in started}
    joined = f"{rows} AS r JOIN {PEOPLE} USING (person)"
    several = (
        f"SELECT *, row_number() OVER w - 1 AS earlier"
        f"{''.join(f', lag({own}) OVER w AS {name}' for name, own in lagged.items())} "
        f"FROM {joined} WHERE n > 1 "
        f"WINDOW w AS (PARTITION BY person ORDER BY {_sort_keys(domain, order)})"
    )
    # People with one row need no sort, which is most of the cost.
    single = (
        f"SELECT *, 0 AS earlier{''.join(f', CAST(NULL AS INT) AS {name}' for name in lagged)} "
        f"FROM {joined} WHERE n = 1"
    )
    selected = ", ".join(_view_columns(view))
    engine.materialize(
        VIEW, " UNION ALL ".join(f"SELECT {selected} FROM ({q}) AS p" for q in (several, single))
    )


def judge_pairs(
    engine: Engine,
    domain: Domain,
    rows: str,
    order: Sequence[str],
    flags: Mapping[str, Rule],
    columns: Sequence[str],
) -> str:
    """The query for these `columns`, and for whether each row breaks each rule in `flags`.

    Those rules name the previous row, which a person's first row has not.
    """
    width = len(domain.columns)
    earlier = sorted({i for r in flags.values() for i in columns_of(r.condition) if i >= width})
    lags = "".join(f", lag(t{i - width}) OVER w AS t{i}" for i in earlier)
    verdicts = (
        f"earlier > 0 AND {rule_sql.is_false(domain.pairs, rule)} AS {flag}"
        for flag, rule in flags.items()
    )
    return (
        f"SELECT {', '.join([*columns, *verdicts])} FROM ("
        f"SELECT *, row_number() OVER w - 1 AS earlier{lags} "
        f"FROM (SELECT *, {_salt(engine)} AS salt FROM {rows} AS r) AS salted "
        f"WINDOW w AS (PARTITION BY person ORDER BY {_sort_keys(domain, order)})) AS p"
    )


def _view_columns(view: Domain) -> list[str]:
    """The SELECT items of VIEW, from a row, its previous row, and its position `earlier` of `n`."""
    context = view.context
    assert context
    leaves = {i: f"c{i}" for i in range(len(view.columns))}
    for place, count in ((context.before, "earlier"), (context.after, "n - 1 - earlier")):
        if place is not None:
            leaves[place] = _count_leaf(view, place, count)
    for place in context.previous.values():
        leaves[place] = f"coalesce(c{place}, {view.columns[place].null_code})"
    leaves |= {step.place: rule_sql.gap_code(step) for step in context.steps}
    return [
        *(f"{cell_sql.as_leaf(view.columns[i], leaf)} AS c{i}" for i, leaf in leaves.items()),
        *(f"t{i}" for i in view.summed),
        "person",
        "CAST((earlier + coalesce(salt, 0)) % n + 1 AS BIGINT) AS turn",
    ]


def _count_leaf(view: Domain, place: int, count: str) -> str:
    """The leaf of a number of rows. One that is past the grid takes the last."""
    column = view.columns[place]
    return cell_sql.leaf_of_ticks(column, f"least({count}, {column.null_tick - 1})")


def _salt(engine: Engine) -> str:
    return engine.from_hex(f"substring(md5(CAST(person AS VARCHAR)), 1, {SALT_DIGITS})") + " + 1"


def _sort_keys(domain: Domain, order: Sequence[str]) -> str:
    """The ORDER BY of a person's rows. Rows that tie in all of it are alike."""
    assert domain.siblings
    keys, columns = [*order], domain.columns
    if (place := domain.siblings.order_place(columns)) is not None:
        ranks = f"{list(order_ranks(columns[place]))}[CAST(c{place} AS INT) + 1]"
        within = (f"CASE WHEN t{place} IS NOT NULL THEN {key} END" for key in order)
        keys = [f"t{place}" if columns[place].scale else ranks, *within]
    keys += [f"t{i}" for i in domain.siblings.tie_breakers(columns)]
    # With the most columns and leaves that a spec may have, the sum stays below 2 ** 53.
    terms = (f"CAST(c{i} AS BIGINT) * {w}" for i, w in enumerate(hash_weights(len(columns))))
    keys.append(f"({' + '.join(terms)}) % {HASH_PRIME} * salt % {HASH_PRIME}")
    keys += [*_packed_leaves(domain), *(f"t{i}" for i in domain.exact_places if columns[i].scale)]
    return ", ".join(f"{key} NULLS LAST" for key in dict.fromkeys(keys))


def _packed_leaves(domain: Domain) -> list[str]:
    """A few BIGINTs that sort as a row's leaves do, one after another, and far more quickly."""
    words, reach = list[str](), _MAX_BIGINT
    for i, column in enumerate(domain.columns):
        if words and reach * column.size <= _MAX_BIGINT:
            words[-1], reach = f"({words[-1]} * {column.size} + c{i})", reach * column.size
        else:
            words.append(f"CAST(c{i} AS BIGINT)")
            reach = column.size
    return words
