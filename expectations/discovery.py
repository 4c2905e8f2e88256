"""Run every check that a source must pass before a discovery on it is charged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import pandas as pd

from diffgen.errors import DataError, SpecError, UsageError
from diffgen.methods.discovery.records import ColumnHints
from diffgen.schema.columns import Kind
from diffgen.spec.partial import Partial
from expectations import column_names
from expectations.column_names import ADVICE_TO_LIST
from expectations.own_suite import OwnSuite
from expectations.summaries import validate
from expectations.verdicts import Verdict, as_rows, failures, none_of
from warehouse.drafting.discovery_plan import DiscoveryPlan, plan_discovery
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import DateInterpretation
from warehouse.ledger.claim import Claim
from warehouse.loading import LoadReport
from warehouse.loading.history import kept_as_text, loaded_files
from warehouse.source_checks.ambiguous_columns import refuse_ambiguous_for_discovery
from warehouse.source_checks.inferred_types import BOOLEAN_WORDS
from warehouse.source_checks.respelled_values import ANY_DAY, ISO_DAY
from warehouse.source_checks.rounded_numbers import refuse_rounded_numbers
from warehouse.sources.columns import SourceColumn, find_columns
from warehouse.sources.engine import redacted_errors
from warehouse.sources.opening import list_columns, open_engine
from warehouse.sources.profiler import SqlProfiler
from warehouse.sources.request import ReadRequest
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# A refusal names a column to Prefect only if the steward stated it, or this many units fill it.
# Fewer would risk logging a name that one record brought in.
MIN_UNITS_TO_NAME = 20
# For each type that DuckDB infers from text: the cells that it takes, and those that it respells.
_INFERRED = {
    "|".join(("true", "false", *BOOLEAN_WORDS)): "|".join(BOOLEAN_WORDS),
    "[0-9]{1,2}:[0-9]{2}(:[0-9.]+)?": "[0-9]{1,2}:[0-9]{2}|[0-9]:.*",
    "-?[0-9]+|0x[0-9a-f]+|0b[01]+": "0x[0-9a-f]+|0b[01]+",
}


@dataclass(frozen=True)
class CheckedDiscovery:
    """A discovery's source once it has passed: what to do with each column, and its histograms."""

    plan: DiscoveryPlan
    profiler: SqlProfiler
    verdicts: list[Verdict]
    days: DateInterpretation = field(default_factory=DateInterpretation)


@contextmanager
def check_discovery(
    warehouse: Warehouse, claim: Claim, partial: Partial
) -> Iterator[CheckedDiscovery]:
    """Read and check a discovery's source. Its histograms last as long as the context."""
    spec, person = claim.spec, claim.spec.unit.person
    if "unit" not in partial.keys and not read_budgets(warehouse.connection)[claim.source].charges:
        raise UsageError(
            f"Say whom the guarantee protects, as the first charge on {spec.source} fixes that for "
            "good. Pass `--unit COLUMN` with the column that identifies a person, or `--unit row` "
            "if nobody has two rows."
        )
    request = ReadRequest.of(spec)
    tables = list(loaded_files(warehouse, request.source))
    plan = _plan(warehouse, claim, request, partial, tables)
    names = [hint.name for hint in plan.to_discover]
    with open_engine(warehouse, replace(request, also=names), claim.location) as engine:
        profiler, columns = SqlProfiler(engine), engine.columns()
        who = find_columns(columns, [person])[person] if person else None
        found = find_columns(columns, names)
        with redacted_errors(engine, spec.source):
            rows_without_person = profiler.take(found, plan.to_discover, who)
        refuse_rounded_numbers(engine, request)
        verdicts = _check_people(spec.source, person, rows_without_person)
        column_names.refuse_row_as_header(plan, profiler, is_loaded=bool(tables))
        unfilled = column_names.unfilled_columns(plan, profiler, has_delta=bool(spec.delta))
        plan = plan.without(unfilled)
        _require_columns(spec.source, plan, has_delta=bool(spec.delta))
        loaded = {fold_name(column.name) for files in tables for column in files[-1].columns}
        _refuse_ambiguous_cells(warehouse, request, plan.to_discover, profiler, found, loaded)
        yield CheckedDiscovery(plan, profiler, verdicts)


def _plan(
    warehouse: Warehouse,
    claim: Claim,
    request: ReadRequest,
    partial: Partial,
    tables: Sequence[list[LoadReport]],
) -> DiscoveryPlan:
    source, has_delta = request.source, bool(claim.spec.delta)
    columns = column_names.in_public_order(warehouse, source, list_columns(warehouse, request))
    made_up = column_names.named_by_load(tables)
    plan = plan_discovery(partial, columns, kept_as_text(warehouse, source), made_up)
    column_names.refuse_unconfirmed_names(plan, tables)
    _require_columns(source.name, plan, has_delta=has_delta)
    _refuse_unusable_keys(plan, has_delta=has_delta)

    def keep_privately(details: str) -> None:
        finding = {"name": claim.name, "message": "Columns were left out.", "details": details}
        warehouse.insert("private.findings", {"found_at": datetime.now(UTC)} | finding)

    return replace(plan, keep_privately=keep_privately)


def _require_columns(source: str, plan: DiscoveryPlan, *, has_delta: bool) -> None:
    if not plan.to_discover:
        raise UsageError(
            f"{source} has no column to discover: each is stated, declared, empty or left "
            "out. `diffgen init` drafts the declared ones."
        )
    if not has_delta and all(hint.kind == "category" for hint in plan.to_discover):
        raise UsageError("Only a δ can find categories. Add `--delta 1e-7`, or list the values.")


def _refuse_unusable_keys(plan: DiscoveryPlan, *, has_delta: bool) -> None:
    """Refuse a partial spec whose keys suit no spec that the discovery could find."""
    partial, outline = plan.partial, plan.partial.outline
    if outline.expectations:
        OwnSuite.read(outline.expectations)
    period_column = fold_name(outline.period.column) if outline.period else None
    stated = {column.name: column.kind for column in outline.columns}
    stated |= {hint.name: hint.kind for hint in plan.to_discover if hint.kind}
    for name in (name for name, kind in stated.items() if kind in ("integer", "real")):
        if fold_name(name) == period_column:
            raise SpecError(f"{partial.origin}, period: {name!r} holds numbers, and not dates.")
    kinds: dict[str, Sequence[Kind]] = {}
    for name in partial.used_columns(list(plan.actions)):
        action = plan.actions[name]
        if isinstance(action, tuple):
            kinds[name] = ["category"]
        elif isinstance(action, ColumnHints):
            kinds[name] = _possible_kinds(action, has_delta=has_delta)
    partial.rehearse(kinds)


def _possible_kinds(hint: ColumnHints, *, has_delta: bool) -> list[Kind]:
    kinds: list[Kind] = ["real", "date", "category"]
    if hint.kind and (hint.is_stated or hint.kind == "date"):
        kinds = [hint.kind]
    elif hint.kind:
        kinds = [hint.kind, "category"]
    if not has_delta and kinds == ["category"]:
        raise UsageError(
            f"The spec needs {hint.name!r}, and only a δ can find its categories. "
            "Add `--delta 1e-7`, or list the values."
        )
    return [kind for kind in kinds if has_delta or kind != "category"]


def _refuse_ambiguous_cells(
    warehouse: Warehouse,
    request: ReadRequest,
    to_discover: Sequence[ColumnHints],
    profiler: SqlProfiler,
    found: Mapping[str, SourceColumn],
    loaded: set[str],
) -> None:
    """Refuse a column that is read in a way that one unit decided.

    `loaded` has the folded names of the columns that `load` read.
    """

    def check(names: Sequence[str]) -> None:
        for name in names:
            column = found[name]
            if profiler.fill_counts(name).values <= 1 and name in sparse:
                continue
            if column.family == "other" or (
                column.type_name == "JSON" and not request.source.in_postgres
            ):
                raise DataError(
                    f"The type of {name!r} is not text, a number or a date. {ADVICE_TO_LIST}"
                )
            is_by_hand = not (request.source.read or fold_name(name) in loaded)
            if is_by_hand and column.type_name == "VARCHAR" and _is_nearly_typed(profiler, name):
                raise DataError(
                    f"One row may have kept DuckDB from reading {name!r} as booleans, dates or "
                    "numbers, which it would have spelled in another way. Bring the file in with "
                    "`diffgen load`, cast the column in a view, or state its domain in --from."
                )
        refuse_ambiguous_for_discovery(warehouse, request, names)

    unstated = (hint.name for hint in to_discover if hint.may_be_private)
    sparse = [name for name in unstated if profiler.fill_counts(name).values < MIN_UNITS_TO_NAME]
    check([hint.name for hint in to_discover if hint.name not in sparse])
    try:
        check(sparse)
    except DataError as error:
        raise DataError(
            f"A column of {request.source.name} that few units fill cannot be read. "
            f"{ADVICE_TO_LIST}",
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


def _check_people(source: str, person: str | None, rows_without_person: int) -> list[Verdict]:
    if person is None:
        return []
    summaries = pd.DataFrame({"subject": [person], "nobody": [rows_without_person]})
    verdicts = validate("values", summaries, {"every row has a person": none_of("nobody")})
    if failed := failures(verdicts):
        raise DataError(
            f"{source} failed its checks: {failed}. Mend those rows, or leave them out in a view.",
            details=f"  {person}: {rows_without_person:,} rows name nobody.",
            checks=as_rows(verdicts),
        )
    return verdicts
