"""Sort a source's columns for a discovery, by their names and declared types. No cell is read."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace

from diffgen.errors import UsageError
from diffgen.methods.discovery.records import NO_ROOM, ColumnHints, LeftOut
from diffgen.schema import limits
from diffgen.schema.columns import Kind
from diffgen.spec.column_builder import stated_kind
from diffgen.spec.document import ColumnKeys
from diffgen.spec.partial import Partial
from diffgen.spelling import nearest
from warehouse.drafting import naming
from warehouse.sources.cell_sql import TEMPORAL, SourceColumn, readable_families
from warehouse.sources.engine import find_columns
from warehouse.storage.names import fold_name

# What is to be done about a column: find its domain, take these labels for it, or leave it out.
# None is for one that the steward has stated.
Task = ColumnHints | tuple[str, ...] | LeftOut | None


@dataclass(frozen=True)
class Brief:
    """What a discovery is to do about each column.

    `declared` has the source's columns if their names and types are public, as in Postgres.
    `keep_privately` stores words for the steward where they are never published.
    """

    partial: Partial
    tasks: dict[str, Task]
    declared: dict[str, SourceColumn]
    keep_privately: Callable[[str], None] = lambda _: None

    @property
    def wishes(self) -> list[ColumnHints]:
        return [task for task in self.tasks.values() if isinstance(task, ColumnHints)]

    @property
    def names_may_be_private(self) -> bool:
        """It follows from the request alone, and never from which columns there are."""
        return not (self.partial.outline.in_postgres or self.partial.open_names)

    @property
    def room(self) -> int:
        """How many columns the spec can hold beside those that the steward named."""
        stated = (wish.name for wish in self.wishes if not wish.may_be_private)
        return max(0, limits.COLUMNS - len({*self.partial.columns, *stated}))

    def without(self, left_out: Mapping[str, LeftOut]) -> "Brief":
        return replace(self, tasks=self.tasks | dict(left_out))


def make_brief(
    partial: Partial,
    columns: Sequence[SourceColumn],
    as_text: Container[str],
    named_by_load: Container[str],
) -> Brief:
    """If the steward lists a column to discover, the unlisted ones go unread and unnamed.

    The order of `columns` must be public. `named_by_load` has folded names.
    """
    outline, listed = partial.outline, partial.columns
    used = partial.used_columns([column.name for column in columns])
    named = [*listed, *filter(None, [outline.unit.person]), *used]
    dating = [outline.period.column] if outline.period else []
    found = find_columns(columns, [*named, *dating])
    if absent := [name for name in (*named, *dating) if name not in found]:
        hint = nearest(absent[0], [column.name for column in columns])
        raise UsageError(f"{outline.source} has no column {absent[0]!r}.", details=hint.strip())
    if partial.open_names and not outline.in_postgres:
        columns = list(dict.fromkeys(found[name] for name in named))
    spellings = {fold_name(name): name for name in reversed(named)}
    tasks: dict[str, Task] = {}
    declared, room = dict[str, SourceColumn](), limits.COLUMNS - len({*listed, *used})
    for column in columns:
        is_twin = fold_name(column.name) in map(fold_name, tasks)
        name = column.name if is_twin else spellings.get(fold_name(column.name), column.name)
        if partial.open_names and name not in named:
            continue
        declared |= {name: column} if outline.in_postgres else {}
        if name in outline.column_names:
            tasks[name] = None
        elif name == outline.unit.person:
            tasks[name] = LeftOut("it is the unit, which is never published")
        elif name not in named and (reason := _unwanted(name, named_by_load)):
            tasks[name] = LeftOut(reason)
        elif fault := naming.unusable(name, [*tasks]):
            tasks[name] = LeftOut(fault)
        elif name not in named and declared and room <= 0:
            tasks[name] = NO_ROOM
        else:
            keys = ColumnKeys.model_validate(listed.get(name, {}))
            task = _task(name, keys, declared.get(name), is_text=column.name in as_text)
            if isinstance(task, ColumnHints) and name not in named and not declared:
                task = replace(task, may_be_private=True)
            tasks[name], room = task, room - (name not in named)
    for name in used:
        if isinstance(why := tasks.get(name), LeftOut):
            role = "the label" if name == partial.keys.get("label") else "in the spec"
            raise UsageError(f"{name!r} cannot be {role}: {why.reason}.")
    return Brief(partial, tasks, declared)


def _unwanted(name: str, named_by_load: Container[str]) -> str:
    """Why a column that the steward did not name is left out unread, or nothing."""
    if fold_name(name) in named_by_load:
        return "its file gave it no name of its own. Name it with `load --columns`, or in a view"
    if naming.names_person(name) or naming.names_personal_detail(name):
        return "its name is that of an identifier"
    return ""


def _task(name: str, keys: ColumnKeys, declared: SourceColumn | None, *, is_text: bool) -> Task:
    kind: Kind | None = stated_kind(keys)
    if declared:
        if declared.family == "other":
            return LeftOut("its type is not text, a number or a date")
        if kind and declared.family not in readable_families(kind):
            raise UsageError(f"{name!r} is a {declared.type_name}, which cannot be a {kind}.")
        labels = ("false", "true") if declared.type_name == "BOOLEAN" else declared.labels
        if labels and not (keys.type or keys.stems):
            return labels
    is_stated = kind is not None
    if declared and not kind:
        kind = "date" if declared.family in TEMPORAL else None
        kind = "integer" if declared.family == "whole" else kind
    hints = naming.names_key(name), naming.names_code(name), naming.names_amount(name)
    is_text = is_text or bool(declared and declared.family == "text")
    return ColumnHints(
        name, kind, is_stated, keys.stems, tuple(keys.missing or ()), is_text, *hints
    )
