"""Hold every reading of a budget's sources to one privacy unit, which its first charge fixed.

Without related tables, that is one column's name, or none for a row. A tree names its unit by
another column in each table: `id` in customers, and `customer_id` in orders, whose own `id` would
be a weaker unit. So a tree's charge records each child table's path of references to the root, and
any other reading of those rows, earlier or later, must agree with it.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

from diffgen.errors import SpecError
from warehouse.ledger.budgets import Budget, Row
from warehouse.ledger.claim import Claim
from warehouse.ledger.overlaps import budget_command, overlapping, read_same_rows, separate_from
from warehouse.storage.database import Warehouse

Path = tuple[str, ...]


@dataclass(frozen=True)
class Readings:
    """The sources that one charge reads, the root first, each with its path to the unit."""

    paths: Mapping[str, Path]

    @classmethod
    def of_claim(cls, claim: Claim) -> "Readings":
        return cls({source.name: source.unit_path for source in claim.sources})

    @classmethod
    def of_charge(cls, charge: Row) -> "Readings":
        root: Path = (charge["unit_column"],) if charge["unit_column"] else ()
        below = json.loads(charge.get("child_sources") or "{}")
        return cls({charge["source"]: root} | {name: tuple(own) for name, own in below.items()})

    @property
    def root(self) -> str:
        return next(iter(self.paths))

    @property
    def is_tree(self) -> bool:
        return len(self.paths) > 1

    def allowed_paths(self, source: str, overlapped: Collection[str]) -> set[Path]:
        """Of a tree: the paths by which a source may be read, if it `overlapped` these tables.

        One that joins the table below the root may name its unit as that table does, unless the
        name has another meaning on the way. A source that overlaps none may be a copy of any.
        """
        tables = [source] if source in self.paths else [t for t in self.paths if t in overlapped]
        paths = [self.paths[table] for table in [t for t in tables if t != self.root] or tables]
        if not paths:
            return set(self.paths.values())
        joined = {path for path in paths if len(path) == 1}
        return set.intersection(
            *(
                {path} | (joined & {path[-1:]} if path[-1] not in path[:-1] else set())
                for path in paths
            )
        )

    def top_links(self) -> set[Path]:
        """The references by which the tables right below the root name it."""
        return {path[-1:] for table, path in self.paths.items() if table != self.root}


def child_sources(claim: Claim) -> str | None:
    """What `audit.ledger` records of a claim's child tables."""
    paths = {source.name: source.unit_path for source in claim.children}
    return json.dumps(paths, ensure_ascii=False) if paths else None


def check_unit(warehouse: Warehouse, claim: Claim, budget: Budget | None) -> None:
    """Refuse a claim that reads a source under another unit than its budget has."""
    _refuse_two_owners(warehouse, claim)
    ours = Readings.of_claim(claim)
    earlier = list(
        {repr(r): r for r in map(Readings.of_charge, budget.charges if budget else ())}.values()
    )
    if not any(each.is_tree for each in (ours, *earlier)):
        for theirs in earlier:
            if (fixed := theirs.paths[theirs.root]) != ours.paths[ours.root]:
                raise _other_unit(claim, theirs.root, fixed)
        return
    charged = {reading for theirs in earlier for reading in theirs.paths.items()}
    known = {source for source, _ in charged}
    overlaps = {own.name: overlapping(warehouse, own, known) for own in claim.sources}
    for theirs in earlier:
        if theirs.is_tree:
            _check_against_tree(claim, ours, theirs, overlaps, charged)
        if ours.is_tree:
            _check_earlier(ours, theirs, overlaps)


def _refuse_two_owners(warehouse: Warehouse, claim: Claim) -> None:
    """Refuse two tables of a tree that read the same rows, unless the steward has vouched for them.

    No name tells views that split a flat table from those that give one row two parents.
    """
    pairs = [
        (first, second)
        for first, second in combinations(claim.sources, 2)
        if read_same_rows(warehouse, first, second)
        and second.name not in separate_from(warehouse, first.name)
    ]
    if pairs:
        commands = (
            budget_command(second.name, ["--separate", first.name], external=second.is_external)
            for first, second in pairs
        )
        raise SpecError(
            f"{pairs[0][0].name} and {pairs[0][1].name} read the same rows, so one row could "
            "belong to two units, as a gift does to its giver and its taker. If so, keep one of "
            "them. If each row lies below the same root row in both, or they share only a lookup "
            f"table, say so with {', and '.join(f'`{command}`' for command in commands)}."
        )


def _check_against_tree(
    claim: Claim,
    ours: Readings,
    tree: Readings,
    overlaps: Mapping[str, set[str]],
    charged: Collection[tuple[str, Path]],
) -> None:
    for source, path in ours.paths.items():
        is_apart = not overlaps[source] & tree.paths.keys()
        allowed = tree.allowed_paths(source, overlaps[source])
        if is_apart and (source, path) not in charged:
            # It may be a copy of a child table, whose own key has the name of the root's.
            allowed = allowed - {tree.paths[tree.root]} | tree.top_links()
        if path in allowed or (is_apart and source != ours.root):
            continue
        if source == tree.root:
            raise _other_unit(claim, source, tree.paths[source])
        columns = " or ".join(sorted({own[-1] for own in allowed or tree.top_links()}))
        raise SpecError(
            f"{source} is charged with the tables below {tree.root}, whose privacy unit is a row "
            f"of {tree.root} with all that lies below it. This would read it under another. Name "
            f"that unit by the column {columns}, in a view that joins the tables between if need "
            f"be. Or release it among the `tables` of {tree.root}, with the same references."
        )


def _check_earlier(tree: Readings, theirs: Readings, overlaps: Mapping[str, set[str]]) -> None:
    """A root that was released by row had its rows protected, and a tree's keys are unique."""
    for source, path in theirs.paths.items():
        overlapped = [table for table in tree.paths if source in overlaps[table]]
        is_other_child = source != theirs.root and not overlapped
        if is_other_child or (source == tree.root and not path):
            continue
        if path not in tree.allowed_paths(source, overlapped):
            raise SpecError(
                f"An earlier charge fixed the privacy unit of {source} as {_in_words(path)}, which "
                f"is not a row of {tree.root} with all that lies below it. So it cannot be "
                "released in this tree."
            )


def _in_words(path: Path) -> str:
    return f"a person in {path[-1]}" if path else "a row"


def _other_unit(claim: Claim, source: str, fixed: Path) -> SpecError:
    remedy = "this spec has another. Change `unit` to match."
    if claim.unit_is_an_option:
        remedy = f"this has another. Pass `--unit {fixed[0] if fixed else 'row'}`."
    return SpecError(
        f"The first charge on {source} fixed its privacy unit as {_in_words(fixed)}, and {remedy}"
    )
