"""Everything that a source must pass before a discovery on it is charged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import pandas as pd

from diffgen.errors import DataError, SpecError, UsageError
from diffgen.methods.discovery.records import ColumnHints
from diffgen.schema.columns import Kind
from diffgen.spec import Spec
from diffgen.spec.partial import Partial
from expectations import column_names
from expectations.column_names import LIST
from expectations.own_suite import OwnSuite
from expectations.rounding import refuse_rounded
from expectations.summaries import validate
from expectations.verdicts import Verdict, as_rows, failures, none_of
from warehouse.drafting.brief import Brief, make_brief
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import DayReading
from warehouse.ledger.claim import Claim
from warehouse.ledger.doubts import kept_as_text, refuse_doubts_before_domains
from warehouse.ledger.inferred_types import ANY_DAY, BOOLEAN_WORDS, ISO_DAY
from warehouse.loading import Reading
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.engine import find_columns, reading
from warehouse.sources.opening import list_columns, open_engine
from warehouse.sources.profiler import SqlProfiler
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# A refusal names a column to Prefect only if the steward stated it, or so many units fill it.
FEWEST_TO_NAME = 20
# For each type that DuckDB infers from text: the cells that it takes, and those that it respells.
_INFERRED = {
    "|".join(("true", "false", *BOOLEAN_WORDS)): "|".join(BOOLEAN_WORDS),
    "[0-9]{1,2}:[0-9]{2}(:[0-9.]+)?": "[0-9]{1,2}:[0-9]{2}|[0-9]:.*",
    "-?[0-9]+|0x[0-9a-f]+|0b[01]+": "0x[0-9a-f]+|0b[01]+",
}


@dataclass(frozen=True)
class CheckedDiscovery:
    brief: Brief
    profiler: SqlProfiler
    verdicts: list[Verdict]
    days: DayReading = field(default_factory=DayReading)


@contextmanager
def check_discovery(
    warehouse: Warehouse, claim: Claim, partial: Partial
) -> Iterator[CheckedDiscovery]:
    """The tallies last as long as the context."""
    spec, person = claim.spec, claim.spec.unit.person
    if "unit" not in partial.keys and not read_budgets(warehouse.connection)[claim.source].charges:
        raise UsageError(
            f"Say whom the guarantee protects, as the first charge on {spec.source} fixes that for "
            "good. Pass `--unit COLUMN` with the column that identifies a person, or `--unit row` "
            "if nobody has two rows."
        )
    tables = list(column_names.loaded_files(warehouse, spec))
    brief = _brief(warehouse, claim, partial, tables)
    names = [wish.name for wish in brief.wishes]
    with open_engine(warehouse, spec, None, names, claim.places) as engine:
        profiler, columns = SqlProfiler(engine), engine.columns()
        who = find_columns(columns, [person])[person] if person else None
        found = find_columns(columns, names)
        with reading(engine, spec.source):
            nobody = profiler.take(found, brief.wishes, who)
        refuse_rounded(engine, spec)
        verdicts = _check_people(spec.source, person, nobody)
        column_names.refuse_row_as_header(brief, profiler, is_loaded=bool(tables))
        unfilled = column_names.unfilled_columns(brief, profiler, has_delta=bool(spec.delta))
        brief = brief.without(unfilled)
        _require_wishes(spec, brief)
        loaded = {fold_name(column.name) for files in tables for column in files[-1].columns}
        _refuse_cells_in_doubt(warehouse, spec, brief.wishes, profiler, found, loaded)
        yield CheckedDiscovery(brief, profiler, verdicts)


def _brief(
    warehouse: Warehouse, claim: Claim, partial: Partial, tables: Sequence[list[Reading]]
) -> Brief:
    spec = claim.spec
    columns = column_names.in_public_order(warehouse, spec, list_columns(warehouse, spec))
    made_up = column_names.named_by_load(tables)
    brief = make_brief(partial, columns, kept_as_text(warehouse, spec), made_up)
    column_names.refuse_names_in_doubt(brief, tables)
    _require_wishes(spec, brief)
    _refuse_unusable_keys(spec, brief)

    def keep_privately(details: str) -> None:
        finding = {"name": claim.name, "message": "Columns were left out.", "details": details}
        warehouse.insert("private.findings", {"found_at": datetime.now(UTC)} | finding)

    return replace(brief, keep_privately=keep_privately)


def _require_wishes(spec: Spec, brief: Brief) -> None:
    if not brief.wishes:
        raise UsageError(
            f"{spec.source} has no column to discover: each is stated, declared, empty or left "
            "out. `diffgen init` drafts the declared ones."
        )
    if not spec.delta and all(wish.kind == "category" for wish in brief.wishes):
        raise UsageError("Only a δ can find categories. Add `--delta 1e-7`, or list the values.")


def _refuse_unusable_keys(spec: Spec, brief: Brief) -> None:
    """What the partial spec states must suit some spec that the discovery could find."""
    partial, outline = brief.partial, brief.partial.outline
    if outline.expectations:
        OwnSuite.read(outline.expectations)
    dating = fold_name(outline.period.column) if outline.period else None
    stated = {column.name: column.kind for column in outline.columns}
    stated |= {wish.name: wish.kind for wish in brief.wishes if wish.kind}
    for name in (name for name, kind in stated.items() if kind in ("integer", "real")):
        if fold_name(name) == dating:
            raise SpecError(f"{partial.origin}, period: {name!r} holds numbers, and not dates.")
    kinds: dict[str, Sequence[Kind]] = {}
    for name in partial.used_columns(list(brief.tasks)):
        task = brief.tasks[name]
        if isinstance(task, tuple):
            kinds[name] = ["category"]
        elif isinstance(task, ColumnHints):
            kinds[name] = _possible_kinds(task, has_delta=bool(spec.delta))
    partial.rehearse(kinds)


def _possible_kinds(wish: ColumnHints, *, has_delta: bool) -> list[Kind]:
    kinds: list[Kind] = ["real", "date", "category"]
    if wish.kind and (wish.is_stated or wish.kind == "date"):
        kinds = [wish.kind]
    elif wish.kind:
        kinds = [wish.kind, "category"]
    if not has_delta and kinds == ["category"]:
        raise UsageError(
            f"The spec needs {wish.name!r}, and only a δ can find its categories. "
            "Add `--delta 1e-7`, or list the values."
        )
    return [kind for kind in kinds if has_delta or kind != "category"]


def _refuse_cells_in_doubt(
    warehouse: Warehouse,
    spec: Spec,
    wishes: Sequence[ColumnHints],
    profiler: SqlProfiler,
    found: Mapping[str, SourceColumn],
    loaded: set[str],
) -> None:
    """No column may be read in a way that one unit decided. `loaded` are those that `load` read."""

    def check(names: Sequence[str]) -> None:
        for name in names:
            column = found[name]
            if profiler.census(name).values <= 1 and name in thin:
                continue
            if column.family == "other" or (column.type_name == "JSON" and not spec.in_postgres):
                raise DataError(f"The type of {name!r} is not text, a number or a date. {LIST}")
            is_by_hand = not (spec.read or fold_name(name) in loaded)
            if is_by_hand and column.type_name == "VARCHAR" and _is_nearly_typed(profiler, name):
                raise DataError(
                    f"One row may have kept DuckDB from reading {name!r} as booleans, dates or "
                    "numbers, which it would have spelled in another way. Bring the file in with "
                    "`diffgen load`, cast the column in a view, or state its domain in --from."
                )
        refuse_doubts_before_domains(warehouse, spec, names)

    unstated = (wish.name for wish in wishes if wish.may_be_private)
    thin = [name for name in unstated if profiler.census(name).values < FEWEST_TO_NAME]
    check([wish.name for wish in wishes if wish.name not in thin])
    try:
        check(thin)
    except DataError as error:
        raise DataError(
            f"A column of {spec.source} that few units fill cannot be read. {LIST}",
            details=f"  {error}\n{error.details}".rstrip(),
        ) from None


def _is_nearly_typed(profiler: SqlProfiler, name: str) -> bool:
    """Whether DuckDB would have respelled the column's cells, but for one unit's."""
    for takes, respells in _INFERRED.items():
        _, odd = profiler.units_by_form(name, takes)
        if odd == 1 and profiler.units_by_form(name, respells)[0] > 1:
            return True
    # The odd cell may look like a date too, as 31/02/2025 does.
    dated, others = profiler.units_by_form(name, ANY_DAY)
    return others <= 1 and dated - profiler.units_by_form(name, ISO_DAY)[0] > 1


def _check_people(source: str, person: str | None, nobody: int) -> list[Verdict]:
    if person is None:
        return []
    summaries = pd.DataFrame({"subject": [person], "nobody": [nobody]})
    verdicts = validate("values", summaries, {"every row has a person": none_of("nobody")})
    if failed := failures(verdicts):
        raise DataError(
            f"{source} failed its checks: {failed}. Mend those rows, or leave them out in a view.",
            details=f"  {person}: {nobody:,} rows name nobody.",
            checks=as_rows(verdicts),
        )
    return verdicts
