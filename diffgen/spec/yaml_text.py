"""Parse a spec's YAML with every scalar as text, and remember the line of each key."""

import re
from typing import Any

import yaml

from diffgen.errors import SpecError
from diffgen.schema import limits

Place = tuple[str | int, ...]
Lines = dict[Place, int]


def parse_yaml(text: str, name: str) -> tuple[Any, Lines]:
    lines: Lines = {}

    def refuse(line: int, problem: str) -> SpecError:
        return SpecError(f"{name} line {line}: {problem}")

    def convert(node: yaml.Node, place: Place) -> Any:
        line = node.start_mark.line + 1
        lines.setdefault(place, line)
        if len(lines) > limits.SPEC_NODES or len(place) > limits.SPEC_DEPTH:
            raise refuse(line, _TOO_BIG)
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, i)) for i, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise refuse(line, "a key must be text. Put it in quotes.")
            here = (*place, key.value)
            if key.value in mapping:
                raise refuse(
                    line,
                    f"the key `{key.value}` is repeated from line {lines[here]}. Give it once, "
                    f"as in `{key.value}: ...`.",
                )
            lines[here] = line
            mapping[key.value] = convert(value, here)
        return mapping.pop("<<") | mapping if isinstance(mapping.get("<<"), dict) else mapping

    try:
        _refuse_deep_nesting(text, name)
        root = yaml.compose(text, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable text")
        if "nesting depth" in str(problem):
            raise SpecError(f"{name}: {_TOO_BIG}") from None
        is_rule = bool(mark and re.search(r"(?m)^rules:.*(\n[ #-].*)*\Z", text[: mark.index]))
        raise refuse(
            mark.line + 1 if mark else 1,
            f"this is not valid YAML ({problem}). Indent with spaces, and put quotes round "
            "values that hold any of : ? > [ ] { } , # *" + (_RULE_HINT if is_rule else ""),
        ) from None
    return (convert(root, ()) if root else {}), lines


_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_RULE_HINT = "\nA rule that holds quotes is safest on a line of its own, indented under `- >-`."
_TOO_BIG = (
    f"the spec is past the limit of {limits.SPEC_NODES:,} entries or {limits.SPEC_DEPTH} levels."
)


def _refuse_deep_nesting(text: str, name: str) -> None:
    """The composer recurses, so measure the depth on the flat stream of events first."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.SPEC_DEPTH:
            raise SpecError(f"{name}: {_TOO_BIG}")
