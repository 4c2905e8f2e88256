"""The command `ask`, and how figures are printed beside their margins."""

import json
import math
import sys
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from flows.cli import terminal
from flows.cli.terminal import json_option, warehouse_option
from flows.report.rounding import is_drowned, rounded

if TYPE_CHECKING:
    from warehouse.asking.answering import Answer

DROWNED = "~"


@click.command()
@click.argument("query", metavar="SQL")
@warehouse_option
@json_option
def ask(query: str, as_json: bool) -> None:
    """Run a SELECT on the released rows, and give each figure with its 95% margin.

    It reads only the public file, and costs nothing. With - for SQL, it reads standard input.
    """
    from flows.run.arguments import warehouse_path
    from warehouse.asking.opening import ask_file
    from warehouse.storage.public_file import public_path

    query = sys.stdin.read() if query == "-" else query
    found = ask_file(public_path(warehouse_path(terminal.warehouse())), query, as_objects=True)
    if as_json:
        rows = [_json_ready(row) for row in found.frame.to_dict("records")]
        terminal.print_json({"rows": rows, "margins": found.margins, "notes": found.notes})
    else:
        show_answer(found)


def show_answer(found: "Answer") -> None:
    rows, any_drowned = [], False
    for row in found.frame.to_dict("records"):
        cells = {name: "NULL" if value is None else value for name, value in row.items()}
        for figure, margin in found.margins.items():
            value = 0 if row[figure] is None else row[figure]
            text, margin_text = rounded(value, row[margin])
            cells[margin] = f"±{margin_text}"
            if row[figure] is not None:
                # An infinite margin is one that is not known, and a note says why.
                drowned = row[margin] < math.inf and is_drowned(value, row[margin])
                cells[figure], any_drowned = DROWNED * drowned + text, any_drowned or drowned
        rows.append(list(cells.values()))
    terminal.print_table([_printable(name) for name in found.frame.columns], rows)
    legend = [f"{DROWNED} marks a figure that noise drowns: its margin is as large as itself."]
    for note in legend * any_drowned + found.notes:
        terminal.say(f"Note: {_printable(note)}")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _json_ready(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become text. So does a decimal that no float holds."""
    if isinstance(value, dict):
        return {str(key): _json_ready(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_json_ready(each) for each in value]
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
