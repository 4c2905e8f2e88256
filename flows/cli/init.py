"""`diffgen init`: print a draft spec for a table."""

from typing import TYPE_CHECKING, Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, print_json, say, warehouse_option

if TYPE_CHECKING:
    from warehouse.drafting import Draft, TableDraft


@click.command()
@click.argument("table")
@terminal.label_option
@click.option(
    "--unit",
    metavar="COLUMN|row",
    help="The column that identifies a person, or `row` if nobody has two. Default: a guess.",
)
@click.option(
    "--min-count",
    type=click.IntRange(2),
    default=20,
    metavar="N",
    help="Withhold values that fewer than N people have. Default: 20.",
)
@terminal.single_option
@terminal.postgres_option
@warehouse_option
@json_option
def init(
    table: str,
    label: str | None,
    unit: str | None,
    min_count: int,
    single: bool,
    postgres: str | None,
    as_json: bool,
) -> None:
    """Draft a spec for a table, and for the tables that refer to it.

    Save it with `diffgen init visits > visits.yaml`. The draft is read off private
    data, so it cannot be released until you have reviewed it. Drafting spends no budget.
    With no codebook to review it against, use `diffgen discover`.
    """
    from warehouse.drafting import to_yaml

    draft = steward.draft(
        table,
        label,
        unit=unit,
        min_count=min_count,
        postgres=postgres,
        single=single,
        warehouse=terminal.warehouse(),
    )
    if as_json:
        related = {
            "tables": {name: _summary(table) for name, table in draft.tables.items()},
            "commands": draft.commands,
        }
        print_json(
            {"spec": to_yaml(draft), "unit": draft.unit.column or "row"}
            | _summary(draft.root)
            | (related if draft.tables else {})
        )
        return
    # As bytes, so that the saved file is UTF-8 whatever the terminal's encoding.
    click.echo(to_yaml(draft).encode(), nl=False)
    say("\n".join([_what_was_drafted(draft), *draft.notes]))
    if draft.commands:
        say("\n  ".join(["Related tables share one budget. Run:", *draft.commands]))
    say(
        "Review the draft, set `reviewed: true`, then run `diffgen check` on it.\n"
        "If you cannot vouch for its lists and bounds, `diffgen discover` finds them privately."
    )


def _summary(table: "TableDraft") -> dict[str, Any]:
    columns = [entry.name for entry in table.columns]
    return {"order_by": table.order_by, "columns": columns, "left_out": table.left_out}


def _what_was_drafted(draft: "Draft") -> str:
    tables = [draft.root, *draft.tables.values()]
    drafted = sum(len(table.columns) for table in tables)
    said = f"Drafted {drafted} of {drafted + sum(len(table.left_out) for table in tables)} columns"
    if draft.tables:
        return (
            f"{said}, in {draft.source} and the tables below it: {', '.join(draft.tables)}. The "
            f"unit is a row of {draft.source} with all that lies below it. --single drafts "
            f"{draft.source} alone."
        )
    person = f"a person, by {draft.unit.column!r}" if draft.unit.column else "a row"
    return f"{said}. The unit is {person}{' (a guess; --unit settles it)' * draft.unit.guessed}."
