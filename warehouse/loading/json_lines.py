"""Read JSON Lines, one object a line, as records of text."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from diffgen.errors import UsageError
from warehouse.loading.cells import TYPED, Record
from warehouse.loading.decoding import lines
from warehouse.loading.options import Options, check_width

# How many lines are looked at to tell JSON from CSV, and how much of a line is read or quoted.
HEAD_LINES, HEAD_CHARACTERS = 50, 200


def is_json(path: Path, encoding: str, options: Options) -> bool:
    start = "".join(
        line[:HEAD_CHARACTERS]
        for line in islice(lines(path, encoding), options.skip or 0, HEAD_LINES)
    )
    if re.match(r'\s*\[\s*(\{\s*"|\]\s*$)', start):
        raise UsageError(
            "The file is one JSON array. Save it as JSON Lines, with one object a line, "
            "as `jq -c '.[]'` does."
        )
    return bool(re.match(r'(\s*(#|//|```).*\n)*\s*\{\s*["}]', start))


def read_json_lines(
    path: Path, encoding: str, options: Options
) -> tuple[list[str], Iterator[Record]]:
    """The column names and the rows. Every key is a column, and a nested value stays JSON text."""
    keys: dict[str, Any] = {}
    for _, row in _objects(path, encoding, options):
        keys.update(row)
        check_width(len(keys))
    records = (
        Record(line, [row.get(key, "") for key in keys])
        for line, row in _objects(path, encoding, options)
    )
    return [" ".join(key.split()) for key in keys], records


def _objects(path: Path, encoding: str, options: Options) -> Iterator[tuple[int, dict[str, str]]]:
    decoder = json.JSONDecoder(
        parse_float=TYPED.__add__, parse_int=str, parse_constant=str, object_pairs_hook=_keys_once
    )
    for line, text in enumerate(lines(path, encoding), 1):
        if text.isspace() or line <= (options.skip or 0) or line in options.drop_lines:
            continue
        try:
            row = {key: _text(value, key, text) for key, value in decoder.decode(text).items()}
            if "\\u" in text:
                "".join([*row, *row.values()]).encode()  # fails on half a surrogate pair
        except (ValueError, AttributeError, RecursionError):
            raise UsageError(
                f"Line {line} is not one whole JSON object with each key once. "
                f"Mend it, or leave it out with --drop-line {line}.",
                details=f"Line {line}: {text[:HEAD_CHARACTERS]!r}",
            ) from None
        yield line, row


def _keys_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        raise ValueError("a repeated key")
    return row


def _text(value: object, key: str, line: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    nested = isinstance(value, list | dict)
    return json.dumps(json.loads(line)[key] if nested else value, ensure_ascii=False)
