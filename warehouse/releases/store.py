"""Store a run's result in the warehouse, with its audit records, in one transaction."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

import duckdb

from diffgen.spec.names import REPLICATES_SUFFIX
from warehouse.ledger import chain
from warehouse.ledger.amounts import charge_fields, step_fields
from warehouse.ledger.charges import today
from warehouse.ledger.claim import Claim
from warehouse.ledger.digests import table_digest
from warehouse.ledger.requests import request_fields
from warehouse.ledger.series import Payment
from warehouse.releases.output import Output, OutputTable
from warehouse.releases.weights import ReplicateWeights
from warehouse.storage import periods, repetition, sql, stored_tables
from warehouse.storage.database import Warehouse
from warehouse.storage.formats.grids import stored_grid
from warehouse.storage.replicates import weights_name
from warehouse.storage.views import refresh_views

# The SQL type for each kind of NumPy dtype.
_SQL_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE", "M": "DATE", "O": "VARCHAR"}


def store(
    warehouse: Warehouse,
    claim: Claim,
    payment: Payment,
    output: Output,
    flow_run_id: str | None,
) -> int:
    """Store a result as the next version of its name, and return its `release_id`."""
    spec, noise, weights = claim.spec, output.tables[0].noise, next(iter(output.replicates), None)
    earlier = warehouse.rows(
        "SELECT name FROM audit.releases WHERE lower(name) = lower(?)", claim.name
    )
    name, number = earlier[0]["name"] if earlier else claim.name, len(earlier) + 1
    place = {"name": name, "version": number, "period": claim.span and claim.span.label}
    advice = [
        *_partial_period_advice(claim),
        *_overlap_advice(warehouse, claim, name, number),
        *_sample_advice(output, place),
        *output.advice,
    ]
    with warehouse.transaction():
        release_id = chain.next_id(warehouse, "release")
        warehouse.insert(
            "audit.releases",
            {
                "release_id": release_id,
                **payment._asdict(),
                "kind": claim.kind,
                **place,
                "source": claim.source,
                **charge_fields(spec.epsilon, spec.delta),
                "method": claim.method,
                "unit": spec.schema.describe_unit(),
                "spec": spec.to_json(),
                **request_fields(warehouse, claim, payment),
                "layout": output.layout,
                "error_margin": noise and noise.margin(),
                "advice": "\n".join(advice) or None,
                "software_version": version("diffgen"),
                "flow_run_id": flow_run_id,
                "released_on": today(),
                "grid": stored_grid(spec),
                "approval": spec.document.approval,
                "margin_factor": weights and weights.margin_factor,
                "empty_margin": weights and weights.empty_margin,
                "verdict": output.verdict,
            },
        )
        steps = [
            {"release_id": release_id, "step": n, **step_fields(step)}
            | {k: getattr(step, k) for k in ("purpose", "mechanism", "sensitivity", "scale")}
            for n, step in enumerate(output.steps, 1)
        ]
        warehouse.insert("audit.steps", *steps)
        release = {"release_id": release_id, **place}
        for table in output.tables:
            _store_table(warehouse, release, table, output.id_step)
        for own in output.replicates:
            _store_replicates(warehouse, release, own)
        refresh_views(warehouse.connection, [name])
        warehouse.insert("private.unannounced", {"release_id": release_id})
        chain.seal(warehouse, release_id)
        chain.append(warehouse, "release", release_id)
    return release_id


def _store_table(
    warehouse: Warehouse, release: dict[str, Any], table: OutputTable, id_step: int | None
) -> None:
    entry, frame = _entry(release, table.suffix), table.frame
    stored_as = repetition.sample_name(entry) if table.is_sample else entry["table_name"]
    types = {
        name: table.types.get(name) or _SQL_TYPES[frame[name].dtype.kind] for name in frame.columns
    }
    places = [f"c{i}" for i in range(len(types))]
    parts = (part.set_axis(places, axis=1) for part in table.frames())
    _create(warehouse.connection, stored_as, types, parts)
    noise = table.noise
    figures = {"noise_sd": noise and noise.sd, "error_margin": noise and noise.margin()}
    _record(
        warehouse, entry, stored_as, figures | {"id_step": id_step if table.is_sample else None}
    )


def _store_replicates(
    warehouse: Warehouse, release: dict[str, Any], weights: ReplicateWeights
) -> None:
    entry = _entry(release, weights.spec.prefix + REPLICATES_SUFFIX)
    _create(warehouse.connection, weights_name(entry), weights.types, weights.parts())
    empty_margin = weights.empty_margin if weights.spec.domain.relatives else None
    _record(warehouse, entry, weights_name(entry), {"empty_margin": empty_margin})


def _entry(release: dict[str, Any], suffix: str) -> dict[str, Any]:
    name = "{name}_v{version}".format_map(release) + suffix
    return release | {"table_name": name, "suffix": suffix}


def _record(
    warehouse: Warehouse, entry: dict[str, Any], stored_as: str, figures: Mapping[str, object]
) -> None:
    """List a table that was just made in `audit.tables`, and give it its final form."""
    connection = warehouse.connection
    warehouse.insert(
        "audit.tables",
        {
            **{key: entry[key] for key in ("release_id", "table_name", "suffix")},
            **figures,
            "digest": table_digest(connection, stored_as),
        },
    )
    stored_tables.finish(connection, entry, stored_as)


def _sample_advice(output: Output, place: dict[str, Any]) -> list[str]:
    """The advice for rows that repeat a sample, which names that sample."""
    return [
        f"The synthetic rows repeat a sample {table.copies:,} times, so plain SQL answers for the "
        f"whole source, but counts move in steps of about {table.copies:,}, and a smaller group "
        f"may be missing. Train models on released.{repetition.sample_name(place)}, which has "
        "each row once. `diffgen export --rows` draws any number with no repeats."
        for table in output.tables
        if table.is_sample and not table.position
    ]


def _partial_period_advice(claim: Claim) -> list[str]:
    """The advice for a period whose first days the spec's `since` leaves out."""
    period, span = claim.spec.period, claim.span
    if not (period and span) or period.first_day(span) == span.start:
        return []
    return [f"This is only a part of {span.label}: rows dated before {period.since} are left out."]


def _overlap_advice(warehouse: Warehouse, claim: Claim, name: str, number: int) -> list[str]:
    """The advice for a period that shares days with published ones of another length."""
    period, span = claim.spec.period, claim.span
    if not (period and span):
        return []
    new = periods.coverage(number, span.label, period.since)
    if not any(
        other.period != new.period and other.first < new.end and new.first < other.end
        for other in periods.coverages(warehouse.connection, name)
    ):
        return []
    is_shown = number in periods.shown_with(warehouse.connection, name, new)
    return [
        f"{span.label} shares days with other published periods. To have each day once, "
        f"released.{name}_periods {'leaves those out' if is_shown else 'leaves it out for now'}. "
        "audit.periods lists what is shown."
    ]


def _create(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    types: Mapping[str, str],
    parts: Iterable[object],
) -> None:
    """Make a table from frames or Arrow tables, whose columns are named `c0`, `c1` and so on."""
    casts = ", ".join(
        f"{sql.cast(f'c{i}', kind)} AS {sql.name(name)}"
        for i, (name, kind) in enumerate(types.items())
    )
    quoted = sql.name("released", name)
    for done, part in enumerate(parts):
        connection.register("diffgen_frame", part)
        try:
            writing = f"INSERT INTO {quoted}" if done else f"CREATE TABLE {quoted} AS"
            connection.execute(f"{writing} SELECT {casts} FROM diffgen_frame")
        finally:
            connection.unregister("diffgen_frame")
