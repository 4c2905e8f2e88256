"""The spec: the YAML document that a steward writes, and how it becomes a `Schema`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

from diffgen.errors import SpecError
from diffgen.schema.axes import Axes
from diffgen.schema.calendar import Period, Span, day_number
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.rules.conditions import IsNull, Not, Rule, between
from diffgen.schema.sums import Sum
from diffgen.schema.tables import Schema, Table, Unit
from diffgen.spec.builder import read_dict, read_file, read_outline, read_stored, schema_of
from diffgen.spec.document import ColumnKeys, Document, Read, RuleKeys, Schedule
from diffgen.spec.epsilon_delta import exact, parse_delta, parse_epsilon
from diffgen.spec.names import REPLICATE_COLUMN
from diffgen.spec.rule_builder import check_can_be_met
from diffgen.spec.sums import sum_of
from diffgen.spec.yaml_text import Lines

# The keys that are never published.
LOCAL_KEYS = ("read", "schedule", "expectations", "min_rows")


@dataclass(frozen=True)
class Spec:
    """Every public fact about a release: its schema, its budget, its method, and when it runs.

    Build one with `from_file` or `from_dict`. docs/spec.md lists the keys. `document` has them as
    they were written, and `schema` has the tables that they describe.
    """

    name: str
    source: str
    epsilon: Fraction
    method: str
    schema: Schema = field(repr=False)
    document: Document = field(repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of format 1 or 2 has a label and a domain in place of the schema.

        Its `min_rows` is 0 where none was written, which today would turn a floor off.
        """
        if "schema" not in state:
            if "min_rows" not in state["document"].model_fields_set:
                vars(state["document"])["min_rows"] = None
            del state["label"]
            state["schema"] = schema_of(state["document"], state.pop("domain"))
        vars(self).update(state)

    @classmethod
    def from_file(cls, path: str | Path) -> "Spec":
        return cls._of(*read_file(Path(path)))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], folder: str | Path = ".") -> "Spec":
        """The same keys as a file has. Paths are relative to `folder`."""
        return cls._of(*read_dict(document, Path(folder)))

    @classmethod
    def from_stored(cls, document: Mapping[str, Any]) -> "Spec":
        """The spec of a stored release. Its rules were met then, whatever today's limits are."""
        return cls._of(*read_stored(document))

    @classmethod
    def outline(
        cls,
        document: Mapping[str, Any],
        folder: str | Path = ".",
        origin: str = "The spec",
        lines: Lines | None = None,
    ) -> "Spec":
        """A spec whose columns are yet to be found, so it may have none. It names a source."""
        return cls._of(
            *read_outline({"columns": {}, **document}, Path(folder), origin, lines or {})
        )

    @classmethod
    def _of(cls, keys: Document, domain: Domain) -> "Spec":
        epsilon = parse_epsilon(keys.epsilon)
        return cls(keys.name, keys.source, epsilon, keys.method, schema_of(keys, domain), keys)

    def with_epsilon(self, epsilon: str | float) -> "Spec":
        return replace(self, epsilon=parse_epsilon(epsilon))

    def without_delta(self) -> "Spec":
        """The same spec for what is always pure, as queries and trees are."""
        return replace(self, document=self.document.model_copy(update={"delta": None}))

    def by_row(self) -> "Spec":
        """The same spec with each row as its own unit, so that no person's rows are cut."""
        document = self.document.model_copy(update={"unit": None})
        return replace(self, schema=schema_of(document, self.domain), document=document)

    def with_domain(self, domain: Domain) -> "Spec":
        return replace(self, schema=self.schema.with_root(replace(self.table, domain=domain)))

    def within(self, span: Span | None) -> "Spec":
        """The spec of one period's release, whose rows are dated inside it and have its own ids."""
        period = self.period
        dates = {c.name.lower(): i for i, c in enumerate(self.columns) if c.kind == "date"}
        if not (span and period):
            return self
        table = replace(self.table, ids=self.table.ids.from_day(span.start))
        spec = replace(self, schema=self.schema.with_root(table))
        if (place := dates.get(period.column.lower())) is None:
            return spec
        first, last = period.first_day(span), span.end - timedelta(1)
        text = f"{period.column} BETWEEN '{first}' AND '{last}'"
        column, days = self.columns[place], (day_number(first), day_number(last))
        rules = (*self.domain.rules, between(place, text, *days))
        # A row with no date is in no period, but its date may be read as missing.
        is_marked = any(days[0] <= day <= days[1] for day in column.marker_numbers)
        if column.markers is not None and column.otherwise != "missing" and not is_marked:
            rules += (Rule(f"{period.column} IS NOT NULL", Not(IsNull(place))),)
        try:
            check_can_be_met(self.columns, rules)
        except SpecError as error:
            raise SpecError(f"{self.name} allows no row in {span.label}: {error}") from None
        return spec.with_domain(replace(self.domain, rules=rules))

    def to_dict(self) -> dict[str, Any]:
        """What decides a release, with hierarchies written out. It holds no path or address.

        Nor does it hold `min_rows`, which would tell of the true number of rows. It has an
        `otherwise` only where the spec does, as writing `fail` out changes what a run does.
        """
        document = self.document.model_dump(exclude_none=True, exclude=set(LOCAL_KEYS))
        for entry, keys in zip(document.get("rules", ()), self.document.rules or (), strict=True):
            if not _has_otherwise(keys):
                del entry["otherwise"]
        for name, entry in document["columns"].items():
            if not _has_otherwise(self.document.columns[name]):
                del entry["otherwise"]
        for column in self.columns:
            entry = document["columns"][column.name]
            if "taxonomy" in entry and column.taxonomy:
                entry.pop("prefixes", None)
                entry["taxonomy"] = column.taxonomy.nested()
        unit = document.get("unit", "row")
        return document | {"source": self.source, "epsilon": exact(self.epsilon), "unit": unit}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    @property
    def delta(self) -> Fraction:
        return parse_delta(self.document.delta or 0)

    @property
    def replicates(self) -> int:
        """How many a release draws: none, if a column has the name that would number them."""
        is_name_taken = REPLICATE_COLUMN in map(str.lower, self.released_columns)
        return 0 if is_name_taken else self.document.replicates

    @property
    def table(self) -> Table:
        """The table that `source` and `columns` describe."""
        return self.schema.root

    @property
    def domain(self) -> Domain:
        return self.table.domain

    @property
    def label(self) -> str | None:
        return self.table.label

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.domain.columns

    @property
    def column_names(self) -> list[str]:
        return self.domain.names

    @property
    def released_columns(self) -> list[str]:
        """The columns of the released rows, keys included, in the order of the spec."""
        return list(self.document.columns)

    @property
    def source_columns(self) -> list[str]:
        """Every column that a release reads: its own, and those of the person, period and order."""
        roles = (
            self.unit.person,
            self.period.column if self.period else None,
            self.document.order_by,
        )
        return list(dict.fromkeys([*self.column_names, *filter(None, roles)]))

    @property
    def unit(self) -> Unit:
        return self.schema.unit

    @property
    def kept(self) -> list[Axes]:
        return [self.domain.counting_axes(group) for group in self.document.keep]

    @property
    def totals(self) -> list[Sum]:
        return [sum_of(self.domain, t.of, t.by, t.clip) for t in self.document.totals or ()]

    @property
    def period(self) -> Period | None:
        period = self.document.period
        if period is None:
            return None
        since = None if period.since is None else date.fromisoformat(period.since)
        return Period(period.column, period.every, period.timezone, since)

    @property
    def read(self) -> Read | None:
        return self.document.read

    @property
    def in_postgres(self) -> bool:
        return bool(self.read and self.read.postgres)

    @property
    def schedule(self) -> Schedule | None:
        return self.document.schedule

    @property
    def is_recurring(self) -> bool:
        """Whether outsiders can tell that a release is missing. No one unit may then stop a run."""
        return bool(self.document.schedule or self.document.period)

    @property
    def lenient_columns(self) -> list[Column]:
        """Those of a recurring spec with no `otherwise`. A stray value there costs only its row."""
        keys = self.document.columns
        return [c for c in self.columns if self.is_recurring and not _has_otherwise(keys[c.name])]

    @property
    def lenient_rules(self) -> list[Rule]:
        """As `lenient_columns`, for a row that breaks a rule."""
        stated = {keys.check.strip() for keys in self.document.rules or () if _has_otherwise(keys)}
        rules = (*self.domain.checked_rules, *self.domain.pairs.rules)
        return [r for r in rules if self.is_recurring and r.text not in stated]

    @property
    def expectations(self) -> Path | None:
        return Path(self.document.expectations) if self.document.expectations else None

    def require_reviewed(self) -> None:
        if not self.document.reviewed:
            raise SpecError(
                f"{self.name} is an unreviewed draft: its categories and bounds were read off "
                "private data, and a release publishes them. Check that each is public knowledge, "
                "then set `reviewed: true`."
            )


def _has_otherwise(keys: ColumnKeys | RuleKeys) -> bool:
    return "otherwise" in keys.model_fields_set
