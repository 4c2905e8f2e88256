"""Sort a source's columns for a discovery, by their names and declared types. No cell is read."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from diffgen.domain import limits
from diffgen.domain.columns import Kind
from diffgen.domain.spelling import nearest
from diffgen.errors import UsageError
from diffgen.methods.discovery.records import LeftOut, Wish
from diffgen.spec.column_builder import stated_kind
from diffgen.spec.document import ColumnKeys
from diffgen.spec.partial import Partial
from warehouse.drafting import naming
from warehouse.sources.cell_sql import TEMPORAL, SourceColumn
from warehouse.sources.engine import find_columns
from warehouse.storage.names import fold_name

# What is to be done about a column: find its domain, take these labels for it, or leave it out.
# None is for one that the steward has stated.
Task = Wish | tuple[str, ...] | LeftOut | None


@dataclass(frozen=True)
class Brief:
    """`declared` has the source's columns, if their types are public."""

    partial: Partial
    tasks: dict[str, Task]
    declared: dict[str, SourceColumn]

    @property
    def wishes(self) -> list[Wish]:
        return [task for task in self.tasks.values() if isinstance(task, Wish)]


def make_brief(
    partial: Partial, columns: Sequence[SourceColumn], as_text: Container[str], *, is_declared: bool
) -> Brief:
    """If the steward lists a column to discover, the unlisted ones go unread and unnamed."""
    person, listed = partial.outline.unit.person, partial.columns
    named = [*listed, *filter(None, [person, partial.keys.get("label")])]
    found = find_columns(columns, named)
    if absent := [name for name in named if name not in found]:
        hint = nearest(absent[0], [column.name for column in columns])
        raise UsageError(
            f"{partial.outline.source} has no column {absent[0]!r}.", details=hint.strip()
        )
    if partial.open_names and not is_declared:
        # One row of JSON, or one file of a folder, can change the source's own order.
        columns = list(dict.fromkeys(found.values()))
    spellings = {fold_name(name): name for name in reversed(named)}
    tasks: dict[str, Task] = {}
    declared, room = dict[str, SourceColumn](), limits.COLUMNS - len(listed)
    for column in columns:
        is_twin = fold_name(column.name) in map(fold_name, tasks)
        name = column.name if is_twin else spellings.get(fold_name(column.name), column.name)
        if partial.open_names and name not in named:
            continue
        declared |= {name: column} if is_declared else {}
        if name in partial.outline.column_names:
            tasks[name] = None
        elif reason := _reason(partial, name, [*tasks], room):
            tasks[name] = LeftOut(reason)
        else:
            keys = ColumnKeys.model_validate(listed.get(name, {}))
            tasks[name] = _task(name, keys, declared.get(name), is_text=column.name in as_text)
            room -= name not in listed
    if isinstance(why := tasks.get(partial.keys.get("label", "")), LeftOut):
        raise UsageError(f"{partial.keys['label']!r} cannot be the label: {why.reason}.")
    return Brief(partial, tasks, declared)


def _reason(partial: Partial, name: str, earlier: list[str], room: int) -> str:
    if name == partial.outline.unit.person:
        return "it is the unit, which is never published"
    if name not in (*partial.columns, partial.keys.get("label")):
        if naming.names_person(name) or naming.names_personal_detail(name):
            return "its name is that of an identifier"
        if room <= 0:
            return f"a spec holds at most {limits.COLUMNS} columns"
    return naming.unusable(name, earlier)


def _task(name: str, keys: ColumnKeys, declared: SourceColumn | None, *, is_text: bool) -> Task:
    kind: Kind | None = stated_kind(keys)
    if declared:
        if declared.family == "other":
            return LeftOut("its type is not text, a number or a date")
        labels = ("false", "true") if declared.type_name == "BOOLEAN" else declared.labels
        if labels and not (keys.type or keys.stems):
            return labels
    is_stated = kind is not None
    if declared and not kind:
        kind = "date" if declared.family in TEMPORAL else None
        kind = "integer" if declared.family == "whole" else kind
    hints = naming.names_key(name), naming.names_code(name), naming.names_amount(name)
    is_text = is_text or bool(declared and declared.family == "text")
    return Wish(name, kind, is_stated, keys.stems, tuple(keys.missing or ()), is_text, *hints)


def refuse_to_assume_rows(columns: Sequence[SourceColumn]) -> None:
    """A source's first charge fixes its unit, so `row` is no default beside a person's id."""
    for name in filter(naming.names_person, (column.name for column in columns)):
        raise UsageError(
            f"{name!r} looks like a person, and a source's first charge fixes its unit for good. "
            f"Pass `--unit {name}`, or `--unit row` if nobody has two rows."
        )
