"""Check a spec's keys, and build its domain. Every error names the key, and its line in a file."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

import diffgen.spec.document as keys
import diffgen.spec.people as people
import diffgen.spec.rule_builder as rule_builder
from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.axes import cells
from diffgen.schema.calendar import check_timezone
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.marginal import RowWeights
from diffgen.schema.rules.conditions import Rule, columns_of
from diffgen.schema.rules.gaps import find_gaps
from diffgen.schema.siblings import Siblings, with_previous
from diffgen.schema.tables import Schema, Table, Unit
from diffgen.spec.column_builder import build_column, check_open_column, is_open
from diffgen.spec.epsilon_delta import exact_delta, parse_delta, parse_epsilon
from diffgen.spec.names import (
    check_column_name,
    check_release_name,
    is_variable,
    keep_suffix,
    total_suffix,
)
from diffgen.spec.sums import sum_of
from diffgen.spec.text_file import read_text
from diffgen.spec.yaml_text import Lines, Place, parse_yaml
from diffgen.spelling import nearest


def read_file(file: Path) -> tuple[keys.Document, Domain]:
    document, lines = parse_yaml(read_text(file), file.name)
    return _Builder(file.name, lines, file.resolve().parent).build(document)


def read_dict(
    document: Mapping[str, Any], folder: Path, origin: str = "The spec", lines: Lines | None = None
) -> tuple[keys.Document, Domain]:
    return _Builder(origin, lines or {}, folder.resolve()).build(as_text(document))


def read_outline(
    document: Mapping[str, Any], folder: Path, origin: str, lines: Lines
) -> tuple[keys.Document, Domain]:
    """Columns with no full domain are checked and set aside, with the keys that may name them."""
    return _Builder(origin, lines, folder.resolve(), is_outline=True).build(as_text(document))


def read_stored(document: Mapping[str, Any]) -> tuple[keys.Document, Domain]:
    return _Builder("The stored spec", {}, Path.cwd(), is_stored=True).build(as_text(document))


def schema_of(document: keys.Document, domain: Domain) -> Schema:
    """The one table that a spec names, with its unit and its bound."""
    person = document.unit
    weights = RowWeights(person.max_rows if person else None)
    siblings = (domain.siblings or Siblings(person.column)) if person else None
    table = Table(
        document.source,
        replace(domain, siblings=siblings),
        weights,
        document.label,
        weight=document.weight,
        ids=people.ids_of(document),
    )
    return Schema((table,), Unit(person.column if person else None))


def as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {as_text(k): as_text(v) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [as_text(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


_EXAMPLES = {
    "unit": "`unit: row` or `unit: {column: patient_id}`",
    "epsilon": "`epsilon: 1`",
    "columns": "`columns: {age: {type: integer, min: 0, max: 120}}`",
    "every": "`every: month`",
    "check": "`{check: left >= joined, otherwise: drop}`",
    "of": "`{of: cost, by: [ward]}`",
}
_READS = ({"parquet"}, {"parquet", "spark"}, {"table", "spark"}, {"table", "postgres"})
_SECTIONS: dict[str, type[keys.Keys]] = {
    "unit": keys.Person,
    "schedule": keys.Schedule,
    "period": keys.PeriodKeys,
    "read": keys.Read,
    "columns": keys.ColumnKeys,
    "rules": keys.RuleKeys,
    "totals": keys.TotalKeys,
}


@dataclass(frozen=True)
class _Builder:
    """Builds one spec. `origin` and `lines` place its errors, and paths start from `folder`."""

    origin: str
    lines: Lines
    folder: Path
    is_outline: bool = False
    is_stored: bool = False

    def build(self, document: Any) -> tuple[keys.Document, Domain]:
        if not isinstance(document, dict):
            raise SpecError(f"{self.origin} is not a spec: it must be a mapping of keys.")
        try:
            parsed = keys.Document.model_validate(document)
        except ValidationError as error:
            errors = sorted(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
            raise SpecError("\n".join(map(self._explain, errors[:10]))) from None
        with self._at("name"):
            check_release_name(parsed.name)
        with self._at("epsilon"):
            parse_epsilon(parsed.epsilon)
        with self._at("delta"):
            # One spelling for each δ, and none for 0, so that equal requests have equal digests.
            delta = parse_delta(0 if parsed.delta is None else parsed.delta)
            parsed.delta = exact_delta(delta) if delta else None
        self._check_method(parsed)
        if self.is_outline:
            self._set_aside(parsed)
        self._check_times(parsed)
        self._resolve_read(parsed)
        self._resolve_suite(parsed)
        parsed.rules, parsed.totals = parsed.rules or None, parsed.totals or None
        columns = self._columns(parsed, {})
        domain = Domain(columns, siblings=self._siblings(parsed, columns))
        domain = self._with_rules(parsed, domain)
        self._check_roles(parsed, domain)
        return parsed, replace(domain, summed=self._summed(parsed, domain))

    def _set_aside(self, parsed: keys.Document) -> None:
        for name, entry in list(parsed.columns.items()):
            if is_open(entry):
                with self._at("columns", name):
                    check_column_name(name, [other for other in parsed.columns if other != name])
                    check_open_column(name, parsed.columns.pop(name))
        parsed.method, parsed.label, parsed.keep = "adaptive", None, []
        parsed.rules = parsed.totals = parsed.weight = None

    def _siblings(self, parsed: keys.Document, columns: Sequence[Column]) -> Siblings | None:
        for name, entry in parsed.columns.items():
            with self._at("columns", name):
                people.check_column(parsed, name, entry, is_outline=self.is_outline)
        with self._at("order_by"):
            people.check_order(parsed, is_outline=self.is_outline)
        with self._at("weight"):
            people.check_weight(parsed, columns)
        return people.siblings_of(parsed, columns)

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
        if kind == "extra_forbidden" and re.search(r"://|password *=", key):
            place = place[:-1]
            problem = "a key holds a connection string. Put that in an environment variable."
        elif kind == "extra_forbidden" and place[0] == "rules" and not key.isidentifier():
            problem = "YAML reads a comma or a colon here as its own. Put the rule in quotes."
        elif kind == "extra_forbidden" and re.fullmatch(r"[0-9]+\)", key):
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

    def _columns(self, parsed: keys.Document, finest: Mapping[int, int]) -> tuple[Column, ...]:
        with self._at("columns"):
            if (
                all(entry.type == "key" for entry in parsed.columns.values())
                and not self.is_outline
            ):
                raise SpecError(f"name at least one that is no key, as in {_EXAMPLES['columns']}.")
            if len(parsed.columns) > limits.COLUMNS:
                raise SpecError(f"{len(parsed.columns)} are past the limit of {limits.COLUMNS}.")
        columns: list[Column] = []
        for done, (name, entry) in enumerate(parsed.columns.items()):
            with self._at("columns", name):
                check_column_name(name, list(parsed.columns)[:done])
                if entry.type == "key":
                    continue
                even, cut = parsed.method == "paper", finest.get(len(columns))
                # A date past discovered bounds is missing, or in a recurring spec a faulty row.
                is_once = not (parsed.schedule or parsed.period)
                if entry.discovered and is_once and "otherwise" not in entry.model_fields_set:
                    entry = entry.model_copy(update={"otherwise": "missing"})
                columns.append(build_column(name, entry, self.folder, even=even, finest=cut))
        return tuple(columns)

    def _with_rules(self, parsed: keys.Document, domain: Domain) -> Domain:
        if not parsed.rules:
            return domain
        # sqlglot is slow to import, and most commands need none of it.
        from diffgen.spec.rule_parser import parse_rule

        columns, siblings, stated = domain.columns, domain.siblings, list[Rule]()
        for k, entry in enumerate(parsed.rules):
            with self._at("rules", k):
                condition = parse_rule(entry.check, columns)
                people.check_rule(condition, columns, siblings)
                stated.append(Rule(entry.check.strip(), condition, entry.otherwise))
        rules = [rule for rule in stated if max(columns_of(rule.condition)) < len(columns)]
        if finest := rule_builder.shared_decimals(columns, rules):
            columns = self._columns(parsed, finest)
        for i in finest:
            with self._at("columns", columns[i].name):
                rule_builder.check_digits(columns[i])
        for k, rule in enumerate(stated):
            with self._at("rules", k):
                rule_builder.check_size(with_previous(columns), rule)
        columns = rule_builder.with_edges(columns, rules)
        if not self.is_stored:
            with self._at("rules"):
                rule_builder.check_can_be_met(columns, rules)
        first = domain.names.index(parsed.label) if parsed.label in domain.names else None
        if siblings and siblings.order_by:
            siblings = replace(siblings, rules=tuple(r for r in stated if r not in rules))
            first = siblings.order_place(columns)
            if siblings.rules and not self.is_stored:
                with self._at("rules"):
                    rule_builder.check_can_be_met(with_previous(columns), stated)
        constant = siblings.constant if siblings else ()
        gaps = find_gaps(columns, rules, first, constant) if parsed.method == "adaptive" else []
        return Domain(columns, tuple(rules), tuple(gaps), siblings=siblings)

    def _summed(self, parsed: keys.Document, domain: Domain) -> tuple[int, ...]:
        places, suffixes = set[int](), set[str]()
        for k, total in enumerate(parsed.totals or ()):
            with self._at("totals", k):
                places.add(sum_of(domain, total.of, total.by, total.clip).column)
                if (suffix := total_suffix(total.of, total.by)) in suffixes:
                    raise SpecError("two entries would be published under one name. Remove one.")
                suffixes.add(suffix)
        return tuple(sorted(places))

    def _check_method(self, parsed: keys.Document) -> None:
        if parsed.method == "paper":
            with self._at("delta"):
                if parsed.delta is not None:
                    raise SpecError(
                        "`method: paper` draws no Gaussian noise, so a δ would be charged for "
                        "nothing. Remove this key, or use `method: adaptive`."
                    )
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
            # What the fields say is for Prefect's parser, which would take a sixth as seconds.
            fields = parsed.schedule.cron.split() if parsed.schedule else None
            if fields is not None and len(fields) != (1 if "".join(fields)[:1] == "@" else 5):
                raise SpecError(
                    "not a cron line such as `0 6 2 * *` or `@monthly`. It needs five fields, "
                    f"from the minute to the weekday, and has {len(fields)}."
                )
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
            given = {key for key, value in read if value}
            if given not in _READS:
                raise SpecError(
                    "give `parquet: FOLDER`, or `table: NAME` with either `postgres: VARIABLE` or "
                    "`spark: MASTER`."
                )
            if read.postgres and (not is_variable(read.postgres) or "://" in str(read.table)):
                raise SpecError(
                    "`postgres` takes the name of an environment variable, such as DATABASE_URL. "
                    "Put the connection string there, so that its password stays out of the spec."
                )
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

    def _resolve_suite(self, parsed: keys.Document) -> None:
        if parsed.expectations:
            file = self.folder / Path(parsed.expectations).expanduser()
            with self._at("expectations"):
                if not file.is_file():
                    raise SpecError(f"there is no file {file}.")
            parsed.expectations = str(file.resolve())

    def _check_roles(self, parsed: keys.Document, domain: Domain) -> None:
        with self._at("label"):
            if parsed.label is not None and parsed.label not in domain.names:
                raise SpecError(
                    f"{parsed.label!r} is not in `columns`.{nearest(parsed.label, domain.names)} "
                    f"Declare it there, as in `{parsed.label}: {{values: [no, yes]}}`."
                )
            if parsed.method == "paper":
                schema_of(parsed, domain).root.classes_for("`method: paper`")
        with self._at("unit"):
            person = parsed.unit and parsed.unit.column
            if person and person.lower() in map(str.lower, domain.names):
                raise SpecError(
                    f"{person!r} identifies people. Give it `type: key` for made-up ids, or take "
                    "it out of `columns`."
                )
        with self._at("keep"):
            suffixes = [keep_suffix(group) for group in parsed.keep]
            if sum(cells(domain.counting_axes(group)) for group in parsed.keep) > limits.CELLS:
                raise SpecError(f"together these are past the limit of {limits.CELLS:,} cells.")
            if len(set(suffixes)) < len(suffixes):
                raise SpecError("two entries would be published under one name. Remove one.")
