"""Check before a discovery is charged that the links of its tables hold.

These checks read true keys, and stop a run for free. Their messages reach Prefect, so only their
details name a column, or give a count.
"""

from collections.abc import Iterator, Sequence

from diffgen.errors import DataError, UsageError
from diffgen.spec import Spec
from diffgen.spec.partial import Partial
from diffgen.spelling import nearest
from warehouse.drafting.discovery_tree import ADVICE_TO_CHOOSE
from warehouse.sources.columns import SourceColumn, find_columns
from warehouse.sources.tree_profiler import JoinCounts, Joins

# A name suggests a link only if this many units fill its column. One unit can add a column, and
# the zeros that a file's writer gives to all other rows can be a second unit's key.
MIN_UNITS_TO_LINK = 3
# With a larger share of a table's rows left out, its link is more likely wrong than its rows.
MAX_SHARE_LEFT_OUT = 0.5


def find_joins(spec: Spec, columns: Sequence[SourceColumn], watched: Sequence[str]) -> Joins:
    """The source's columns that join the table of this spec to the others."""
    link, key = spec.table.foreign_key, spec.table.key
    names = [*filter(None, (link.column if link else None, key)), *watched]
    found = find_columns(columns, names)
    if absent := [name for name in names if name not in found]:
        hint = nearest(absent[0], [column.name for column in columns])
        raise UsageError(f"{spec.source} has no column {absent[0]!r}.", details=hint.strip())
    return Joins(
        link.parent if link else None,
        found[link.column] if link else None,
        found[key] if key else None,
        [found[name] for name in watched],
    )


def refuse_broken_links(spec: Spec, partial: Partial, counts: JoinCounts) -> None:
    """Other rows with no place in the tree are left out, as a release leaves them out."""
    link = spec.table.foreign_key
    if link and counts.orphans and partial.joins[link.column].get("otherwise") == "fail":
        raise DataError(
            f"{spec.source} has rows with no parent in {link.parent}. Mend {link.column}, or give "
            "it `otherwise: drop` to leave such rows out.",
            details=f"  {counts.orphans:,} rows have none.",
        )
    if counts.left_out > MAX_SHARE_LEFT_OUT * counts.rows:
        raise DataError(
            f"Most rows of {spec.source} have no parent, or no key of their own. Mend the keys. Or "
            f"state the right ones, with `references` and `type: key`. {ADVICE_TO_CHOOSE}",
            details="\n".join(f"  {note}" for note in notes_on_links(spec, counts)),
        )
    if counts.fewest_units is not None and counts.fewest_units < MIN_UNITS_TO_LINK:
        raise DataError(
            f"A column of {spec.source} is named like a key, but so few units fill it that one of "
            "them may have added it. State the links, with `references` and `type: key`. "
            f"{ADVICE_TO_CHOOSE}"
        )


def notes_on_links(spec: Spec, counts: JoinCounts) -> Iterator[str]:
    """Notes with the true counts of the rows that are left out, for the steward alone."""
    if (link := spec.table.foreign_key) and counts.orphans:
        yield (
            f"rows of {spec.source} whose {link.column!r} leads to no row of {link.parent} were "
            f"left out: {counts.orphans:,} of {counts.rows:,}."
        )
    if others := counts.left_out - counts.orphans:
        yield (
            f"rows of {spec.source} that lack a key of their own, or lie below such a row or an "
            f"orphan, were left out: {others:,} of {counts.rows:,}. `diffgen check` shows the keys."
        )
