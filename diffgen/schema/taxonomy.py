"""Trees over a column's values. Leaves are numbered depth first, so a node is a range of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.fields_only import PicklesFieldsOnly

ROOT = "Any"
Path = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    """A value or a group of them: the leaves from `start` up to `stop`."""

    label: str
    start: int
    stop: int
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Taxonomy(PicklesFieldsOnly):
    """A column's values in a tree.

    `paths` holds each leaf's ancestors from the top, then the leaf, in the codes' order.
    """

    paths: tuple[Path, ...]

    @classmethod
    def from_paths(cls, paths: Sequence[Path]) -> "Taxonomy":
        if not paths:
            raise SpecError("there are no values. List at least one, as in `values: [a, b]`.")
        if len(paths) > limits.LEAVES:
            raise SpecError(f"{len(paths):,} values are past the limit of {limits.LEAVES:,}.")
        if max(map(len, paths)) > limits.TAXONOMY_DEPTH:
            raise SpecError(f"the taxonomy is past the limit of {limits.TAXONOMY_DEPTH} levels.")
        seen: dict[str, Path] = {}
        for path in paths:
            if not all(part.strip() for part in path):
                raise SpecError("a value is empty. Declare empty cells with `missing: []`.")
            if path[-1] in seen:
                places = " and ".join(" > ".join(p[:-1]) or ROOT for p in (seen[path[-1]], path))
                raise SpecError(f"the value {path[-1]!r} is listed twice, under {places}.")
            seen[path[-1]] = path
        return cls(tuple(_depth_first(list(paths), 0)))

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(path[-1] for path in self.paths)

    @cached_property
    def root_label(self) -> str:
        """`Any`, unless a value has that name."""
        values, label = set(self.values), ROOT
        if label in values:
            label += " (all)"
        while label in values:
            label += "′"
        return label

    @cached_property
    def root(self) -> Node:
        """The tree with lone children collapsed, and a different label on every node."""
        groups = {path[:depth] for path in self.paths for depth in range(1, len(path))}
        taken = Counter([self.root_label, *self.values, *(group[-1] for group in groups)])

        def label(group: Path) -> str:
            text = group[-1]
            if taken[text] > 1:
                text = f"{' > '.join(group)} (all)"
                while taken[text]:
                    text += "′"
                taken[text] += 1
            return text

        def build(start: int, stop: int, depth: int) -> Node:
            if stop - start == 1:
                return Node(self.paths[start][-1], start, stop)
            keys = [_branch(path, depth) for path in self.paths[start:stop]]
            cuts = [start + i for i in range(len(keys)) if i == 0 or keys[i] != keys[i - 1]]
            if len(cuts) == 1:
                children = build(start, stop, depth + 1).children
            else:
                spans = zip(cuts, [*cuts[1:], stop], strict=True)
                children = tuple(build(a, b, depth + 1) for a, b in spans)
            name = label(self.paths[start][:depth]) if depth else self.root_label
            return Node(name, start, stop, children)

        return build(0, len(self.paths), 0)

    def nested(self) -> list[Any]:
        """The form that a spec's `taxonomy:` takes."""

        def nest(paths: list[Path], depth: int) -> list[Any]:
            return [
                name if is_leaf else {name: nest(members, depth + 1)}
                for (name, is_leaf), members in _branches(paths, depth).items()
            ]

        return nest(list(self.paths), 0)


def _branch(path: Path, depth: int) -> tuple[str, bool]:
    """A leaf and a group of the same name are different branches."""
    return path[depth], len(path) == depth + 1


def _branches(paths: list[Path], depth: int) -> dict[tuple[str, bool], list[Path]]:
    branches: dict[tuple[str, bool], list[Path]] = {}
    for path in paths:
        branches.setdefault(_branch(path, depth), []).append(path)
    return branches


def _depth_first(paths: list[Path], depth: int) -> Iterator[Path]:
    for (_, is_leaf), members in _branches(paths, depth).items():
        yield from members if is_leaf else _depth_first(members, depth + 1)


def nested_paths(tree: object, above: Path = ()) -> Iterator[Path]:
    """Paths of a nested mapping. A key with nothing under it is a value."""
    if isinstance(tree, dict):
        for name, below in tree.items():
            if below in ("", [], {}):
                yield (*above, name)
            else:
                yield from nested_paths(below, (*above, name))
    elif isinstance(tree, list):
        for item in tree:
            yield from nested_paths(item, above)
    else:
        yield (*above, str(tree))


def prefix_paths(values: Sequence[str], lengths: Sequence[int]) -> list[Path]:
    """Group codes by their first characters: 02116 under `021*` under `0*`."""
    return [
        (*(value[:n] + "*" for n in sorted(set(lengths)) if n <= len(value)), value)
        for value in values
    ]
