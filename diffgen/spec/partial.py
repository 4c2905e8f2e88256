"""A partial spec: what the steward states before a discovery fills in the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from diffgen.errors import SpecError, UsageError
from diffgen.schema.columns import Kind
from diffgen.spec import LOCAL_KEYS, Spec, stand_ins
from diffgen.spec.builder import as_text
from diffgen.spec.text_file import read_text
from diffgen.spec.yaml_text import Lines, parse_yaml

AnyPartial = str | Path | Mapping[str, Any] | None


@dataclass(frozen=True)
class Partial:
    """`keys` may be published, and have hierarchies written out. `local` are the others.

    `outline` has the columns whose domains are stated in full, and every other listed one is open.
    """

    keys: dict[str, Any]
    local: dict[str, Any]
    outline: Spec
    origin: str = "The spec"
    lines: Lines = field(default_factory=Lines)

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        return dict(self.keys["columns"])

    @property
    def open_names(self) -> list[str]:
        return [name for name in self.columns if name not in self.outline.released_columns]

    @property
    def made_up_ids(self) -> list[str]:
        """The keys of the spec to be: those stated, and the person's if its method allows one."""
        return stand_ins.made_up_ids(_whole(self.keys))

    def with_person(self, column: str) -> "Partial":
        keys = self.keys | {"unit": {"column": column}}
        outline = Spec.outline(_whole(keys | self.local), Path(), self.origin, self.lines)
        return Partial(keys, self.local, outline, self.origin, self.lines)

    def used_columns(self, known: Sequence[str]) -> list[str]:
        """Those that the label, `weight`, `keep`, `totals` and rules name.

        `known` are the source's.
        """
        known = [*self.columns, *filter(None, map(self.keys.get, ("label", "weight")))] + (
            [] if self.open_names else list(known)
        )
        used = (name for use in stand_ins.uses(_whole(self.keys), known) for name in use.columns)
        return list(dict.fromkeys(used))

    def rehearse(self, kinds: Mapping[str, Sequence[Kind]]) -> None:
        """Refuse keys that no domains of these kinds could meet, for the columns left open."""
        stand_ins.rehearse(_whole(self.keys), kinds, self.origin, self.lines)


def _whole(keys: dict[str, Any]) -> dict[str, Any]:
    """With a stand-in for a unit that is still unknown."""
    return {"unit": "row"} | keys


def read_partial(stated: AnyPartial, name: str, given: Mapping[str, Any]) -> Partial:
    """`given` are the keys that arguments set, and `name` is the default."""
    origin, folder, lines = "The spec", Path(), Lines()
    document: Any = stated or {}
    if isinstance(stated, str | Path):
        origin, folder = Path(stated).name, Path(stated).resolve().parent
        document, lines = parse_yaml(read_text(Path(stated)), origin)
        if not document:
            raise SpecError(f"{origin} is empty. `>` empties a file first, so print to another.")
    if not isinstance(document, Mapping):
        raise SpecError(f"{origin} is not a spec: it must be a mapping of keys.")
    listed = document.get("columns") or {}
    if isinstance(listed, list) and all(isinstance(entry, str) for entry in listed):
        listed = dict.fromkeys(listed)
    if isinstance(listed, Mapping):
        listed = {column: entry or {} for column, entry in listed.items()}
    keys = {"name": name, "epsilon": "1"} | as_text({**document, "columns": listed})
    for key, value in as_text(given).items():
        if not _agrees(keys.setdefault(key, value), value):
            raise UsageError(f"{origin} has another `{key}` than the arguments. Make them agree.")
    outline = Spec.outline(_whole(keys), folder, origin, lines)
    # A draft's domains are true data, and stated domains are published.
    outline.require_reviewed()
    for column, entry in outline.to_dict()["columns"].items():
        if isinstance(keys["columns"][column].get("taxonomy"), str):
            keys["columns"][column].pop("prefixes", None)
            keys["columns"][column]["taxonomy"] = entry["taxonomy"]
    resolved = outline.document.model_dump(exclude_none=True)
    local = {key: resolved[key] for key in LOCAL_KEYS if keys.pop(key, None) is not None}
    return Partial(keys, local, outline, origin, lines)


def _agrees(stated: object, given: object) -> bool:
    if isinstance(stated, dict) and isinstance(given, dict):
        return all(_agrees(stated.get(key), value) for key, value in given.items())
    return str(stated).lower() == str(given).lower()
