"""The spec: every public fact about a release."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from cronsim import CronSim, CronSimError
from pydantic import ValidationError

from diffgen._domain import limits, names
from diffgen._domain import spec_document as keys
from diffgen._domain.calendar import Period, check_timezone
from diffgen._domain.column_builder import build_column
from diffgen._domain.columns import Column
from diffgen._domain.cut import Axis, Table, cells, counting_axis
from diffgen._domain.epsilon import exact, parse_epsilon
from diffgen._domain.spec_yaml import Lines, Place, parse_yaml
from diffgen._domain.text_file import read_text
from diffgen.errors import SpecError


@dataclass(frozen=True)
class Spec:
    """Build one with `from_file` or `from_dict`. docs/spec.md lists the keys."""

    name: str
    source: str
    epsilon: Fraction
    label: str
    method: str
    _columns: tuple[Column, ...] = field(repr=False)
    _keys: keys.Document = field(repr=False)

    @classmethod
    def from_file(cls, path: str | Path) -> "Spec":
        file = Path(path)
        document, lines = parse_yaml(read_text(file), file.name)
        return _Builder(file.name, lines, file.resolve().parent).build(document)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], folder: str | Path = ".") -> "Spec":
        """The same keys as a file has. Paths are relative to `folder`."""
        return _Builder("The spec", {}, Path(folder).resolve()).build(_as_text(document))

    def with_epsilon(self, epsilon: str | float) -> "Spec":
        return replace(self, epsilon=parse_epsilon(epsilon))

    def to_dict(self) -> dict[str, Any]:
        """What decides a release, with hierarchies written out. It holds no path or address."""
        document = self._keys.model_dump(exclude_none=True, exclude={"read", "schedule"})
        for column in self._columns:
            entry = document["columns"][column.name]
            if "taxonomy" in entry and column.taxonomy:
                entry.pop("prefixes", None)
                entry["taxonomy"] = column.taxonomy.nested()
        unit = document.get("unit", "row")
        return document | {"source": self.source, "epsilon": exact(self.epsilon), "unit": unit}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self._columns]

    @property
    def _label_axis(self) -> Axis:
        position = self.column_names.index(self.label)
        return Axis.leaves(position, self._columns[position])

    @property
    def _features(self) -> list[int]:
        return [i for i, column in enumerate(self._columns) if column.name != self.label]

    @property
    def _person(self) -> str | None:
        return self._keys.unit.column if self._keys.unit else None

    @property
    def _max_rows(self) -> int:
        return self._keys.unit.max_rows if self._keys.unit else 1

    @property
    def _period(self) -> Period | None:
        period = self._keys.period
        if period is None:
            return None
        since = None if period.since is None else date.fromisoformat(period.since)
        return Period(period.column, period.every, period.timezone, since)

    @property
    def _kept(self) -> list[Table]:
        return [self._counting_table(group) for group in self._keys.keep]

    def _require_reviewed(self) -> None:
        if not self._keys.reviewed:
            raise SpecError(
                f"{self.name} is an unreviewed draft: its categories and bounds were read off "
                "private data, and a release publishes them. Check that each is public knowledge, "
                "then set `reviewed: true`."
            )

    def _counting_table(self, group: Sequence[str]) -> Table:
        for name in group:
            if name not in self.column_names:
                raise SpecError(f"{name!r} is not in `columns`.{nearest(name, self.column_names)}")
        if not group or len(set(group)) < len(group):
            raise SpecError("name each column to count by once, as in `[region, sex]`.")
        table = tuple(
            counting_axis(i, self._columns[i]) for i in map(self.column_names.index, group)
        )
        if cells(table) > limits.CELLS:
            raise SpecError(
                f"{' by '.join(group)} has {cells(table):,} cells, past the limit of "
                f"{limits.CELLS:,}. Count by fewer columns, or give numbers wider `bands`."
            )
        return table


def nearest(word: str, known: Sequence[str]) -> str:
    lowered = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), lowered, n=1, cutoff=0.5)
    return f" Did you mean `{lowered[close[0]]}`?" if close else ""


def _as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_as_text(k): _as_text(v) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


_EXAMPLES = {
    "unit": "`unit: row` or `unit: {column: patient_id, max_rows: 2}`",
    "epsilon": "`epsilon: 1`",
    "max_rows": "`max_rows: 2`",
    "columns": "`columns: {age: {type: integer, min: 0, max: 120}}`",
    "every": "`every: month`",
}
_SECTIONS: dict[str, type[keys.Keys]] = {
    "unit": keys.Person,
    "schedule": keys.Schedule,
    "period": keys.PeriodKeys,
    "read": keys.Read,
    "columns": keys.ColumnKeys,
}


@dataclass(frozen=True)
class _Builder:
    origin: str
    lines: Lines
    folder: Path

    def build(self, document: Any) -> Spec:
        if not isinstance(document, dict):
            raise SpecError(f"{self.origin} is not a spec: it must be a mapping of keys.")
        try:
            parsed = keys.Document.model_validate(document)
        except ValidationError as error:
            errors = sorted(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
            raise SpecError("\n".join(map(self._explain, errors[:10]))) from None
        with self._at("name"):
            names.check_release_name(parsed.name)
        with self._at("epsilon"):
            epsilon = parse_epsilon(parsed.epsilon)
        self._check_method(parsed)
        self._check_times(parsed)
        self._resolve_read(parsed)
        columns = self._columns(parsed)
        spec = Spec(
            parsed.name, parsed.source, epsilon, parsed.label, parsed.method, columns, parsed
        )
        self._check_roles(spec)
        return spec

    def _where(self, place: Place) -> str:
        known = next((place[:n] for n in range(len(place), 0, -1) if place[:n] in self.lines), None)
        line = f" line {self.lines[known]}" if known else ""
        return f"{self.origin}{line}, {'.'.join(map(str, place))}"

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            raise SpecError(f"{self._where(place)}: {error}") from None

    def _explain(self, error: Mapping[str, Any]) -> str:
        place, kind = error["loc"], error["type"]
        key = str(place[-1])
        if kind == "extra_forbidden" and re.fullmatch(r"[0-9]+\)", key):
            problem = "between braces a comma ends a value. Quote it: `sql_type: 'DECIMAL(8,2)'`."
        elif kind == "extra_forbidden":
            model = _SECTIONS[place[0]] if len(place) > 1 else keys.Document
            known = list((keys.Bands if place[2:-1] == ("bands",) else model).model_fields)
            problem = f"unknown key.{nearest(key, known) or ' Known: ' + ', '.join(known) + '.'}"
        elif kind == "missing":
            problem = f"this key is required, as in {_EXAMPLES.get(key, f'`{key}: ...`')}."
        elif kind == "model_type":
            problem = "must be a mapping of keys, as in `{key: value}`."
        else:
            problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ") + "."
        return f"{self._where(place)}: {problem}"

    def _columns(self, parsed: keys.Document) -> tuple[Column, ...]:
        with self._at("columns"):
            if len(parsed.columns) > limits.COLUMNS:
                raise SpecError(f"{len(parsed.columns)} are past the limit of {limits.COLUMNS}.")
        columns: list[Column] = []
        for name, entry in parsed.columns.items():
            with self._at("columns", name):
                names.check_column_name(name, [column.name for column in columns])
                columns.append(
                    build_column(name, entry, self.folder, even=parsed.method == "paper")
                )
        return tuple(columns)

    def _check_method(self, parsed: keys.Document) -> None:
        if parsed.method == "paper":
            parsed.score = parsed.score or "max"
            parsed.specializations = (
                10 if parsed.specializations is None else parsed.specializations
            )
            return
        for key in ("specializations", "score"):
            with self._at(key):
                if getattr(parsed, key) is not None:
                    raise SpecError("only `method: paper` takes this key. Add that, or remove it.")

    def _check_times(self, parsed: keys.Document) -> None:
        for key, section in (("schedule", parsed.schedule), ("period", parsed.period)):
            with self._at(key, "timezone"):
                check_timezone(section.timezone if section else "UTC")
        with self._at("schedule"):
            try:
                if parsed.schedule:
                    CronSim(parsed.schedule.cron, datetime.now(UTC))
            except CronSimError as error:
                raise SpecError(f"not a cron line such as `0 6 2 * *` ({error}).") from None
        with self._at("period", "since"):
            try:
                if parsed.period and parsed.period.since is not None:
                    date.fromisoformat(parsed.period.since)
            except ValueError:
                raise SpecError("must be a date such as 2025-04-03.") from None
        with self._at("period"):
            if parsed.period and not parsed.unit and not parsed.period.dates_never_change:
                raise SpecError(
                    "periods share a budget only if no row ever moves from one to another. If "
                    f"{parsed.period.column!r} never changes, add `dates_never_change: true`."
                )

    def _resolve_read(self, parsed: keys.Document) -> None:
        if not (read := parsed.read):
            return
        with self._at("read"):
            if bool(read.parquet) == bool(read.table) or (read.table and not read.spark):
                raise SpecError("give `parquet: FOLDER`, or `table: NAME` with `spark: MASTER`.")
            is_pattern = re.search(r"[*?\[{]", read.parquet or "")
            if is_pattern and not (self.folder / Path(str(read.parquet)).expanduser()).exists():
                raise SpecError("`parquet` takes one folder or file, and no pattern.")
        # One spelling for each place, so that it cannot be charged to two budgets.
        url = urlsplit(read.parquet or "")
        if len(url.scheme) > 1 and url.scheme != "file":
            read.parquet = url._replace(path=posixpath.normpath(url.path or "/")).geturl()
        elif read.parquet:
            path = unquote(url.path) if url.scheme == "file" else read.parquet
            read.parquet = str((self.folder / Path(path).expanduser()).resolve())

    def _check_roles(self, spec: Spec) -> None:
        with self._at("label"):
            if spec.label not in spec.column_names:
                raise SpecError(
                    f"{spec.label!r} is not in `columns`.{nearest(spec.label, spec.column_names)} "
                    f"Declare it there, as in `{spec.label}: {{values: [no, yes]}}`."
                )
            label = spec._columns[spec._label_axis.column]
            if label.taxonomy is None:
                raise SpecError("the label must have classes: give it `values`, or `bands`.")
            if label.size > limits.CLASSES:
                raise SpecError(f"{label.size} classes are past the limit of {limits.CLASSES}.")
        with self._at("unit"):
            if spec._person and spec._person.lower() in map(str.lower, spec.column_names):
                raise SpecError(f"{spec._person!r} identifies people. Take it out of `columns`.")
        with self._at("keep"):
            suffixes = [names.keep_suffix(group) for group in spec._keys.keep]
            if sum(map(cells, spec._kept)) > limits.CELLS:
                raise SpecError(f"together these are past the limit of {limits.CELLS:,} cells.")
            if len(set(suffixes)) < len(suffixes):
                raise SpecError("two entries would be published under one name. Remove one.")
