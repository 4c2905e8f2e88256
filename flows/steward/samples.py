"""Read samples of real and of synthetic rows into memory, so that they can be compared."""

from dataclasses import replace

import numpy as np
import pandas as pd

from diffgen.errors import UsageError
from diffgen.privacy.frame import FrameCounter
from diffgen.schema import limits
from diffgen.schema.calendar import Span
from diffgen.schema.tables import Unit
from diffgen.spec import Spec
from diffgen.spec.document import Read
from expectations.rows import Leniency
from expectations.source import check_source
from expectations.taxonomies import require_sound_taxonomies
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.excerpt import Excerpt, clamped_averages, read_excerpt
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql
from warehouse.storage.database import Warehouse

# A larger sample would have less chance error, and take longer to read and to train on.
MOST_ROWS = 200_000
# With fewer real rows than this, a comparison would show only chance.
FEWEST_ROWS = 20
# The share of real rows that a model is tested on. The rest train the one that sets the ceiling.
TEST_SHARE = 0.25
# A note says when clamping moves a real average by more than this share of it.
NOTABLE_CLAMPING = 0.01


def spec_on_table(
    spec: Spec,
    table: str,
    read: Read | None = None,
    *,
    per_row: bool = False,
    lenient: bool = False,
) -> Spec:
    """The spec, reading another table. With `lenient`, every faulty row is dropped."""
    spec = spec.by_row() if per_row else spec
    columns, rules = spec.columns, spec.domain.rules
    if lenient:
        columns = tuple(
            replace(c, otherwise="drop") if c.otherwise == "fail" else c for c in columns
        )
        rules = tuple(replace(rule, otherwise="drop") for rule in spec.domain.checked_rules)
    return replace(
        spec.with_domain(replace(spec.domain, columns=columns, rules=rules)),
        source=table,
        document=spec.document.model_copy(update={"read": read}),
    )


def sample_size(columns: int) -> int:
    return min(MOST_ROWS, limits.sample_rows(columns))


def read_real_rows(
    warehouse: Warehouse, spec: Spec, span: Span | None = None
) -> tuple[Excerpt, list[str]]:
    """A sample of the source that fits in memory, and notes on how it was read."""
    request = ReadRequest.of(spec, span)
    # A period's release left out the rows with no date.
    leniency = Leniency(spec.lenient_columns, spec.lenient_rules) if span else None
    with open_engine(warehouse, request) as engine:
        require_sound_taxonomies(spec.name, spec.columns)
        checked = check_source(engine, request, leniency=leniency)
        snapshot, notes = checked.snapshot, checked.notes
        total = snapshot.kept_rows()
        rate = sample_size(len(spec.columns)) / max(1, total)
        with snapshot.redacted_errors():
            rows = read_excerpt(engine, spec.table, spec.unit, rate, snapshot.in_period)
            notes += _clamping_notes(clamped_averages(snapshot))
    if spec.domain.checked_rules:
        rows = rows.take(
            np.flatnonzero(FrameCounter.of_codes(spec.domain, rows.codes, rows.numbers)[1])
        )
    if len(rows) < FEWEST_ROWS:
        within = f" in {span.label}" if span else ""
        raise UsageError(f"{spec.source} has too few usable rows{within} to judge a release by.")
    if rate < 1:
        notes.append(f"The real figures are from a sample of {len(rows):,} of {total:,} rows.")
    return rows, notes


def _clamping_notes(averages: dict[str, tuple[float, float]]) -> list[str]:
    return [
        f"{name}: its real figures above are clamped, as a release's are. Clamping takes its "
        f"average from {true:.4g} to {clamped:.4g}. Wider bounds would keep that."
        for name, (true, clamped) in averages.items()
        if abs(clamped - true) > NOTABLE_CLAMPING * abs(true)
    ]


def read_synthetic_rows(warehouse: Warehouse, spec: Spec, rows: str | pd.DataFrame) -> Excerpt:
    """Released rows, from a table or a frame, read just as real ones are."""
    with warehouse.connection.cursor() as cursor:
        cursor.execute(f"USE {sql.name(warehouse.catalog)}")
        if not isinstance(rows, str):
            cursor.register("diffgen_simulated", rows)
            rows = "diffgen_simulated"
        try:
            return read_excerpt(DuckDBEngine(cursor, rows), spec.table, Unit())
        finally:
            cursor.execute("RESET preserve_insertion_order")


def split_train_test(rows: Excerpt) -> tuple[Excerpt, Excerpt]:
    order = np.random.default_rng(0).permutation(len(rows))
    tested = round(TEST_SHARE * len(rows))
    return rows.take(order[tested:]), rows.take(order[:tested])
