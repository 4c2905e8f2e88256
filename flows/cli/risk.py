"""`diffgen risk`: how many people a few columns single out, for the steward's eyes only."""

import csv
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import (
    json_option,
    print_json,
    print_table,
    warehouse_option,
)

if TYPE_CHECKING:
    from warehouse.risk import Risk

NOTICE = (
    "For the steward's eyes only: these are true values and counts, not differentially private. "
    "Nothing was charged, stored or published."
)
UNDER_A_CUT = (
    "These are the true rows, generalized by that cut and without noise. The release holds noisy "
    "counts, and its guarantee does not depend on these figures."
)


@click.command()
@click.argument("table")
@click.option(
    "--quasi",
    required=True,
    multiple=True,
    metavar="A,B,C",
    help="Columns that an outsider could know. Put a name with a comma in double quotes.",
)
@click.option("--sensitive", metavar="COLUMN", help="What an outsider should not learn.")
@click.option("--person", metavar="COLUMN", help="Count these people rather than rows.")
@click.option("--release", metavar="NAME", help="Generalize --quasi by this release's cut first.")
@click.option(
    "--implications",
    type=int,
    default=2,
    metavar="K",
    help="Measure (c,k)-safety for k from 0 to K. Default: 2.",
)
@click.option(
    "--top",
    type=click.IntRange(1, 1_000_000),
    default=10,
    metavar="N",
    help="How many combinations and groups to list. Default: 10.",
)
@warehouse_option
@json_option
def risk(table: str, quasi: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Measure a table's linkage risk. Free, and for the steward only.

    Says how many people the --quasi columns single out, which combinations are worst, and the
    table's k-anonymity. With --sensitive it adds ℓ-diversity, (α,k)-anonymity, t-closeness and
    (c,k)-safety.
    """
    lines = csv.reader(",".join(quasi).splitlines(), skipinitialspace=True)
    names = tuple(name.strip() for line in lines for name in line if name.strip())
    found = steward.risk(table, names, warehouse=terminal.warehouse(), **settings)
    if as_json:
        print_json(asdict(found) | {"notice": NOTICE})
    else:
        _describe(found)


def _describe(found: "Risk") -> None:
    units = "people" if found.person else "rows"
    click.echo(NOTICE + "\n")
    if found.release:
        click.echo(f"Under the cut of the release {found.release}. {UNDER_A_CUT}\n")
    click.echo(
        f"Singled out by {', '.join(found.quasi)}: {found.unique:,} of the {found.total:,} {units} "
        f"in {found.table} ({_percent(found.unique_share)}). Groups: {found.groups:,}.\n"
    )
    print_table(("model", "measure", "meaning"), _models(found, units))
    if len(found.quasi) > 1:
        click.echo("\nThe combinations that single out most:")
        print_table(
            ("columns", units, "share"),
            [
                (", ".join(part.columns), f"{part.unique:,}", _percent(part.unique_share))
                for part in found.combinations
            ],
        )
    click.echo("\nThe smallest groups:")
    header = [*found.quasi, units] + [f"values of {found.sensitive}"] * bool(found.sensitive)
    rows = [
        ["NULL" if value is None else value for value in group.values.values()]
        + [f"{count:,}" for count in (group.size, group.sensitive_values) if count]
        for group in found.worst_groups
    ]
    print_table(header, rows)


def _models(found: "Risk", units: str) -> list[tuple[str, str, str]]:
    rows = [("k-anonymity", f"k = {found.k:,}", f"the fewest {units} in a group")]
    if found.ck_safety is None:
        return rows
    rows += [
        ("ℓ-diversity", f"ℓ = {found.l:,}", f"the fewest values of {found.sensitive} in a group"),
        ("entropy ℓ-diversity", f"ℓ = {found.entropy_l:.2f}", "the same, allowing for skew"),
        (
            "(α,k)-anonymity",
            f"α = {found.alpha:.3f}, k = {found.k:,}",
            "the largest share that one value has of a group",
        ),
        (
            "t-closeness",
            f"t = {found.t:.3f}",
            f"the furthest a group is from the table, by {found.t_distance} distance",
        ),
    ]
    for safety in found.ck_safety:
        k, c = safety.implications, safety.disclosure
        measure = f"c > {c:.3f}, k = {k}" if c < 1 else f"no c, k = {k}"
        meaning = f"knowing {k} implication{'' if k == 1 else 's'}, one can be {_percent(c)} sure"
        rows.append(("(c,k)-safety", measure, meaning))
    return rows


def _percent(share: float) -> str:
    """Never rounded to none or all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"
