"""`diffgen init`: print a draft spec for a table."""

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, print_json, say, warehouse_option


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
@terminal.postgres_option
@warehouse_option
@json_option
def init(
    table: str,
    label: str | None,
    unit: str | None,
    min_count: int,
    postgres: str | None,
    as_json: bool,
) -> None:
    """Draft a spec for a table.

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
        warehouse=terminal.warehouse(),
    )
    if as_json:
        print_json(
            {
                "spec": to_yaml(draft),
                "unit": draft.unit.column or "row",
                "order_by": draft.order_by,
                "columns": [entry.name for entry in draft.columns],
                "left_out": draft.left_out,
            }
        )
        return
    # As bytes, so that the saved file is UTF-8 whatever the terminal's encoding.
    click.echo(to_yaml(draft).encode(), nl=False)
    person = f"a person, by {draft.unit.column!r}" if draft.unit.column else "a row"
    say(
        f"Drafted {len(draft.columns)} of {len(draft.columns) + len(draft.left_out)} columns. "
        f"The unit is {person}{' (a guess; --unit settles it)' if draft.unit.guessed else ''}.\n"
        "Review the draft, set `reviewed: true`, then run `diffgen check` on it.\n"
        "If you cannot vouch for its lists and bounds, `diffgen discover` finds them privately."
    )
