"""Check the entries of `keep`, and build their marginals."""

from collections.abc import Sequence
from dataclasses import replace

from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.axes import Axes, cells
from diffgen.schema.domain import Domain
from diffgen.spec.names import keep_suffix


def kept_axes(domain: Domain, group: Sequence[str]) -> Axes:
    """One entry's marginal over the view, where a child table has its ancestors' columns too."""
    places = [*domain.own_places, *domain.view.inherited_places]
    axes = domain.with_ancestors.counting_axes(group)
    return tuple(replace(axis, column=places[axis.column]) for axis in axes)


def check_kept(domain: Domain, groups: Sequence[Sequence[str]]) -> None:
    children = domain.relatives.children if domain.relatives else ()
    for name in (name for group in groups for name in group if name not in domain.names):
        if (table := name.rpartition(".")[0]) in children:
            raise SpecError(
                f"{name!r} is of a child table. Put the entry under `tables.{table}.keep`."
            )
    if sum(cells(kept_axes(domain, group)) for group in groups) > limits.CELLS:
        raise SpecError(f"together these are past the limit of {limits.CELLS:,} cells.")
    if len(set(map(keep_suffix, groups))) < len(groups):
        raise SpecError("two entries would be published under one name. Remove one.")
    for group in groups if domain.relatives and domain.relatives.depth else ():
        _check_shapes_rows(domain, group)


def _check_shapes_rows(domain: Domain, group: Sequence[str]) -> None:
    """A child's entry is no table of its own, so it is worthless unless rows can follow it."""
    if {*group}.isdisjoint(domain.names):
        raise SpecError(
            f"[{', '.join(group)}] names no column of this table. To link two columns, put them in "
            f"one inner list, as in `keep: [[{domain.names[0]}, {group[0]}]]`."
        )
    view = domain.view
    for gap in (gap for gap in view.gaps if gap not in view.steps):
        if (date := view.names[gap.follower]) in group:
            raise SpecError(
                f"a rule compares {date} with {view.names[gap.leader]}, so it is drawn as a gap "
                "from that, and cannot follow a count of its own. Remove the entry, or the rule."
            )
