"""The steward's own suite, which `expectations` names. It runs on true rows, before the charge.

Only the columns that it names are read. A verdict gives an expectation's place, type and columns,
and never its arguments or what it saw: either may hold true values.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from diffgen.domain.spelling import nearest
from diffgen.errors import DataError, SpecError
from diffgen.spec.text_file import read_text
from expectations.library import library, own_context, run_each
from expectations.verdicts import Verdict
from warehouse.sources.engine import find_columns
from warehouse.sources.raw_rows import read_rows
from warehouse.sources.snapshot import Snapshot

# These look at the source's column names alone, and so read no cell.
_OF_NAMES = ("expect_table_column", "expect_column_to_exist")
_NEED_SQL = (
    "unexpected_rows_expectation",
    "expect_query_results_to_match_comparison",
    "expect_table_row_count_to_equal_other_table",
)
# In a condition written for pandas: a text, a name in backticks, or a bare name.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]*)`|([^\W\d]\w*)""")
EXAMPLES_SHOWN = 5


@dataclass(frozen=True)
class Entry:
    """`maybe` has the words of a pandas condition, of which some are columns."""

    words: str
    expectation: Any
    columns: tuple[str, ...]
    maybe: tuple[str, ...]

    @property
    def of_names(self) -> bool:
        return str(self.expectation.expectation_type).startswith(_OF_NAMES)

    def fitted_to(self, rows: pd.DataFrame) -> Any:
        """JSON has days as text and pandas as times, and the library does not always match them."""
        expectation, cells = (
            self.expectation.copy(),
            rows.get(self.columns[0]) if self.columns else None,
        )
        if cells is None or not pd.api.types.is_datetime64_any_dtype(cells):
            return expectation

        def as_time(value: Any) -> Any:
            moment = pd.to_datetime(value, utc=cells.dt.tz is not None, errors="coerce")
            is_time = isinstance(value, str | date) and not pd.isna(moment)
            return moment.to_pydatetime() if is_time else value

        for key in ("min_value", "max_value"):
            if getattr(expectation, key, None):
                setattr(expectation, key, as_time(getattr(expectation, key)))
        if expectation.expectation_type == "expect_column_values_to_be_in_set":
            expectation.value_set = list(map(as_time, expectation.value_set))
        return expectation


@dataclass(frozen=True)
class OwnSuite:
    file_name: str
    entries: Sequence[Entry]

    @classmethod
    def read(cls, file: Path) -> "OwnSuite":
        try:
            document = json.loads(read_text(file))
        except (json.JSONDecodeError, RecursionError) as error:
            raise SpecError(f"{file.name} is not JSON: {error}.") from None
        listed = document.get("expectations") if isinstance(document, dict) else None
        if not listed or not isinstance(listed, list):
            raise SpecError(
                f"{file.name} lists no `expectations`. Save a Great Expectations suite as JSON."
            )
        with own_context():
            return cls(file.name, [_entry(file.name, *each) for each in enumerate(listed, 1)])

    @property
    def names(self) -> list[str]:
        """The columns that it may read."""
        return list(dict.fromkeys(n for e in self.entries for n in (*e.columns, *e.maybe)))

    def rows(self, snapshot: Snapshot) -> pd.DataFrame:
        """Those of them that the source has, spelled as the suite spells them."""
        found = find_columns(snapshot.engine.columns(), self.names)
        return read_rows(snapshot, found, self.file_name)

    def check(self, snapshot: Snapshot) -> list[Verdict]:
        rows, known = self.rows(snapshot), [column.name for column in snapshot.engine.columns()]
        absent = {e.words: [name for name in e.columns if name not in rows] for e in self.entries}
        results: dict[str, Any] = {}
        for frame, of_names in ((pd.DataFrame(columns=known), True), (rows, False)):
            runnable = (e for e in self.entries if e.of_names == of_names and not absent[e.words])
            results |= run_each(frame, {e.words: e.fitted_to(frame) for e in runnable}, "BASIC")
        failed = {}
        for words, names in absent.items():
            if names:
                failed[words] = f"no such column as {names[0]!r}.{nearest(names[0], known)}"
            elif not results[words].success:
                failed[words] = _what_was_seen(results[words].result)
        if failed:
            raise DataError(
                f"{snapshot.spec.source} failed {self.file_name}: {'; '.join(failed)}.",
                details="\n".join(f"  {words}: {seen}" for words, seen in failed.items()),
            )
        return [Verdict(self.file_name, entry.words, True, ()) for entry in self.entries]


def _entry(file_name: str, number: int, written: Any) -> Entry:
    where = f"Expectation {number} of {file_name}"
    try:
        (expectation,) = library().ExpectationSuite("own", [written]).expectations
    except Exception as error:
        raise SpecError(
            f"{where} is not one that Great Expectations {library().__version__} can load.",
            details=f"{error}\n{error.__cause__ or ''}".strip(),
        ) from None
    kind, arguments = expectation.expectation_type, expectation.configuration.kwargs
    if kind in _NEED_SQL:
        raise SpecError(f"{where}, {kind}, needs a SQL data source. Run it upstream instead.")
    if any(isinstance(value, dict) and "$PARAMETER" in value for value in arguments.values()):
        raise SpecError(f"{where} has a $PARAMETER, which a release cannot fill. Write its value.")
    if kind.startswith(_OF_NAMES):
        about = f" on {arguments['column']}" if "column" in arguments else ""
        return Entry(f"{number}. {kind}{about}", expectation, (), ())
    own = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    own += arguments.get("column_list", [])
    conditions = list(_conditions(arguments.get("row_condition")))
    named = [c[key]["name"] for c in conditions for key in ("column", "other_column") if key in c]
    texts = (condition.get("pass_through_filter", "") for condition in conditions)
    maybe = [name for text in texts for pair in _TOKEN.findall(text) for name in pair if name]
    about = f" on {', '.join(own)}" if own else ""
    return Entry(f"{number}. {kind}{about}", expectation, (*own, *named), tuple(maybe))


def _conditions(condition: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(condition, str):
        yield {"pass_through_filter": condition}
    elif condition:
        yield condition
        for part in condition.get("conditions", ()):
            yield from _conditions(part)


def _what_was_seen(result: Mapping[str, Any]) -> str:
    if result.get("unexpected_count"):
        examples = dict.fromkeys(repr(v)[:200] for v in result.get("partial_unexpected_list", ()))
        shown = ", ".join(list(examples)[:EXAMPLES_SHOWN])
        return f"{result['unexpected_count']:,} unexpected, as in {shown}"
    return f"observed {str(result.get('observed_value', 'otherwise'))[:500]}"
