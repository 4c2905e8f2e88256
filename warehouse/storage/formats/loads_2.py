"""Give format 2's records of loads the fields that its notes held only as sentences."""

import json
import re
from collections import defaultdict

import duckdb

_MADE_UP = re.compile(r"Column [0-9]+ (?:has no name|repeats the name .*), and is called (.*)\.")
_SKIPPED = "Set aside everything up to line "


def mark_names(connection: duckdb.DuckDBPyConnection) -> None:
    """Record which names `load` made up, and which headers an option confirmed.

    A `--skip 0` left no note, so such a header is not known to have been confirmed.
    """
    loads = connection.execute("SELECT rowid, table_id, reading FROM private.loads ORDER BY rowid")
    made_up: dict[int, set[str]] = defaultdict(set)
    for place, table_id, text in loads.fetchall():
        reading = json.loads(text)
        notes = reading.get("notes", [])
        made_up[table_id] |= {found[1] for note in notes if (found := _MADE_UP.fullmatch(note))}
        reading["header_is_sure"] = any(note.startswith(_SKIPPED) for note in notes)
        for column in reading["columns"]:
            column["named_by_load"] = column["name"] in made_up[table_id]
            book = column.get("codebook")
            # A second label would have had every cell stored as its label.
            if book and not book["in_words"] and list(book["labels"]) == ["0"]:
                column["doubt"] = "--replace"
        connection.execute(
            "UPDATE private.loads SET reading = ? WHERE rowid = ?", [json.dumps(reading), place]
        )
