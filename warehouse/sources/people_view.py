"""Put each person's rows in order, and give each row its context and its turn, in SQL.

diffgen/privacy/people.py has the definitions, and the same in NumPy. A property test holds the two
together. Every window here is over one unit's rows, so no row depends on another unit.

The relations that these functions read have `person`, the leaves `c{i}` of the table's own columns
and gaps, and the ticks `t{i}` of `Domain.exact_places`. `order` names the sort keys of the
`raw_order_column`, if any.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.schema.domain import Domain
from diffgen.schema.rules.conditions import Rule, columns_of
from diffgen.schema.siblings import order_ranks
from warehouse.sources import cell_sql, rule_sql
from warehouse.sources.coded_rows import PEOPLE, VIEW
from warehouse.sources.engine import Engine
from warehouse.sources.request import ReadRequest

# The bits of a BIGINT that leave it positive.
_WORD_BITS = 63


@dataclass(frozen=True)
class _PackedLeaves:
    """A row's own leaves, packed into a few BIGINTs that sort as the leaves do, one after another.

    Moving rows is most of a sort's cost, so they go through it packed. `words` has the SQL for each
    word, and `fields` has each leaf's word, lowest bit and number of bits.
    """

    words: list[str]
    fields: list[tuple[int, int, int]]

    @classmethod
    def of(cls, domain: Domain) -> "_PackedLeaves":
        terms, fields, free = list[list[str]](), [], 0
        for i, column in enumerate(domain.columns):
            bits = column.size.bit_length()
            if bits > free:
                terms.append([])
                free = _WORD_BITS
            free -= bits
            terms[-1].append(f"CAST(c{i} AS BIGINT) * {1 << free}")
            fields.append((len(terms) - 1, free, bits))
        return cls([" + ".join(word) for word in terms], fields)

    def leaf(self, place: int, prefix: str = "w") -> str:
        """SQL for a leaf, where each word is named by `prefix` and its number."""
        word, lowest, bits = self.fields[place]
        return f"(({prefix}{word} >> {lowest}) & {(1 << bits) - 1})"


@dataclass(frozen=True)
class Ancestors:
    """Where a child table's view gets the rest from: the views of its `parent` and of the `root`.

    Both have each row's key as `row_key`. `lineage` has the parent's places that are inherited.
    """

    parent: str
    root: str
    lineage: Sequence[int]


def make_view(
    engine: Engine,
    request: ReadRequest,
    rows: str,
    order: Sequence[str],
    ancestors: Ancestors | None = None,
) -> None:
    """Make the temporary tables PEOPLE, with a row for each person, and VIEW, with all their rows.

    VIEW has the leaves of `Domain.view`, the summed columns' ticks, `turn`, and as `person` the
    engine's `person_key`. A child table's `rows` have their parent as `person`, their `unit`, and
    their numbers of children. In its VIEW, `person` stands for the unit.
    """
    domain, table = request.domain, request.temporary(PEOPLE)
    view, context, packed = domain.view, domain.view.context, _PackedLeaves.of(domain)
    assert context
    salt = f"CAST(CASE WHEN n > 1 THEN {_salt(engine)} ELSE 0 END AS INT) AS salt"
    if ancestors:
        engine.materialize(table, _parents(engine, rows, salt, ancestors.root))
        further = "unit_key, unit_rows, skipped + unit_salt AS turn_salt"
    else:
        counted = f"SELECT person, count(*) AS n FROM {rows} AS r GROUP BY person"
        engine.materialize(table, f"SELECT person, n, {salt} FROM ({counted}) AS counted")
        further = f"{engine.person_key} AS unit_key, n AS unit_rows, salt AS turn_salt"
    people = f"SELECT person, {engine.person_key} AS who, n, salt, {further} FROM {table}"

    # Each key has a name, so that the columns that it is made of need not go through the sort.
    names = {word: f"w{k}" for k, word in enumerate(packed.words)}
    keys = {names.get(key, f"s{k}"): key for k, key in enumerate(_sort_keys(domain, order))}
    named = ", ".join(f"{key} AS {name}" for name, key in keys.items())
    joined = f"(SELECT *, {named} FROM {rows} AS r JOIN ({people}) AS p USING (person)) AS j"
    lagged = {f"v{k}": f"w{k}" for k in sorted({packed.fields[i][0] for i in context.previous})}
    started = {step.start for step in context.steps}
    lagged |= {f"t{place}": f"t{i}" for i, place in context.previous.items() if place in started}
    several = (
        f"SELECT *, row_number() OVER w - 1 AS earlier"
        f"{''.join(f', lag({own}) OVER w AS {name}' for name, own in lagged.items())} "
        f"FROM {joined} WHERE n > 1 "
        f"WINDOW w AS (PARTITION BY who ORDER BY {_nulls_last(keys)})"
    )
    # People with one row need no sort, which is most of the cost.
    nulls = "".join(f", CAST(NULL AS BIGINT) AS {name}" for name in lagged)
    single = f"SELECT *, 0 AS earlier{nulls} FROM {joined} WHERE n = 1"
    selected, inherited = ", ".join(_view_columns(view, packed)), ""
    if ancestors:
        pairs = zip(ancestors.lineage, view.inherited_places, strict=True)
        columns = ", ".join(f"c{theirs} AS c{ours}" for theirs, ours in pairs)
        lineage = f"SELECT row_key AS person, {columns} FROM {ancestors.parent}"
        inherited = f" JOIN ({lineage}) AS l USING (person)"
    parts = (f"SELECT {selected} FROM ({part}) AS p{inherited}" for part in (several, single))
    is_read_again = bool(view.summed or view.child_count_places)
    query = " UNION ALL ".join(parts)
    engine.materialize(request.temporary(VIEW), query, only_to_store=not is_read_again)


def _parents(engine: Engine, rows: str, salt: str, root: str) -> str:
    """The query for each parent's rows, its unit's, and those `skipped` for earlier parents."""
    units = (
        f"SELECT person AS unit, {engine.person_key} AS unit_key, {_salt(engine)} AS unit_salt "
        f"FROM {root}"
    )
    counted = f"SELECT person, unit, count(*) AS n FROM {rows} AS r GROUP BY person, unit"
    return (
        f"SELECT person, n, {salt}, unit_key, unit_salt, "
        "CAST(sum(n) OVER (PARTITION BY unit) AS BIGINT) AS unit_rows, "
        "CAST(sum(n) OVER (PARTITION BY unit ORDER BY person) - n AS BIGINT) AS skipped "
        f"FROM ({counted}) AS counted JOIN ({units}) AS units USING (unit)"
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
    width, keys = len(domain.columns), _nulls_last(_sort_keys(domain, order))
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
        f"WINDOW w AS (PARTITION BY person ORDER BY {keys})) AS p"
    )


def _view_columns(view: Domain, packed: _PackedLeaves) -> list[str]:
    """The SELECT items of VIEW, from a row, its previous row, and its position `earlier` of `n`."""
    context = view.context
    assert context
    leaves = {i: f"c{i}" for i in range(len(view.columns))}
    leaves |= {i: packed.leaf(i) for i in range(len(packed.fields))}
    counts = (
        (context.size, "unit_rows"),
        (context.before, "earlier"),
        (context.after, "n - 1 - earlier"),
    )
    for place, count in counts:
        if place is not None:
            leaves[place] = count_leaf(view, place, count)
    for i, place in context.previous.items():
        leaves[place] = f"coalesce({packed.leaf(i, 'v')}, {view.columns[place].null_code})"
    leaves |= {step.place: rule_sql.gap_code(step) for step in context.steps}
    return [
        *(f"{cell_sql.as_leaf(view.columns[i], leaf)} AS c{i}" for i, leaf in leaves.items()),
        *(f"t{i}" for i in view.summed),
        *(["row_key"] if view.child_count_places else []),
        "unit_key AS person",
        "CAST((earlier + turn_salt) % unit_rows + 1 AS BIGINT) AS turn",
    ]


def count_leaf(view: Domain, place: int, count: str) -> str:
    """The leaf of a number of rows. One that is past the grid takes the last."""
    column = view.columns[place]
    return cell_sql.leaf_of_ticks(column, f"least({count}, {column.null_tick - 1})")


def _salt(engine: Engine) -> str:
    return engine.from_hex(f"substring(md5(CAST(person AS VARCHAR)), 1, {SALT_DIGITS})") + " + 1"


def _sort_keys(domain: Domain, order: Sequence[str]) -> list[str]:
    """What a person's rows are sorted by. Rows that tie in all of it are alike."""
    assert domain.siblings
    keys, columns = [*order], domain.columns
    if (place := domain.siblings.order_place(columns)) is not None:
        ranks = f"{list(order_ranks(columns[place]))}[CAST(c{place} AS INT) + 1]"
        within = (f"CASE WHEN t{place} IS NOT NULL THEN {key} END" for key in order)
        keys = [f"t{place}" if columns[place].scale else ranks, *within]
    keys += [f"t{i}" for i in domain.siblings.tie_breakers(columns)]
    # With the most columns and leaves that a spec may have, the sum stays below 2 ** 53.
    terms = (f"CAST(c{i} AS BIGINT) * {w}" for i, w in enumerate(hash_weights(len(columns))))
    keys.append(f"CAST(({' + '.join(terms)}) % {HASH_PRIME} * salt % {HASH_PRIME} AS INT)")
    keys += _PackedLeaves.of(domain).words
    keys += [f"t{i}" for i in domain.exact_places if columns[i].scale]
    # Rows that are otherwise alike may differ in their children.
    keys += ["row_key"] if domain.relatives and domain.relatives.children else []
    return list(dict.fromkeys(keys))


def _nulls_last(keys: Iterable[str]) -> str:
    return ", ".join(f"{key} NULLS LAST" for key in keys)
