"""Read one expectation of the steward's own suite, and work out which columns it needs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from diffgen.errors import SpecError
from expectations.library import library

# These look at the source's column names alone, and so read no cell.
_NAME_EXPECTATIONS = ("expect_table_column", "expect_column_to_exist")
_SET_EXPECTATIONS = ("expect_column_values_to_be_in_set", "expect_column_values_to_not_be_in_set")
# These run only on a SQL data source, and the suite is given a DataFrame.
_NEED_SQL = (
    "unexpected_rows_expectation",
    "expect_query_results_to_match_comparison",
    "expect_table_row_count_to_equal_other_table",
)
# In a condition written for pandas: a text, a name in backticks, or a bare name.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]*)`|([^\W\d]\w*)""")
_NAME = r"(?:`([^`]*)`|([^\W\d]\w*))"
# In a condition written for pandas: a name that is tested for being equal to a value.
_MATCH = re.compile(
    rf"""{_NAME}\s*(?:[=!]=|(?:not\s+)?in\b|[.]isin)\s*['"[(]|['"]\s*[=!]=\s*{_NAME}"""
)
_MATCHES = ("==", "!=", "IN", "NOT_IN")


@dataclass(frozen=True)
class SuiteEntry:
    """One expectation of the steward's own suite, with the columns that it reads.

    `title` gives its number, type and columns, and is safe to log. `columns` are those that it
    surely needs. `possible_columns` are the words of a pandas condition, of which some are columns.
    `equality_columns` are those that a condition tests for being equal to a value.
    """

    title: str
    expectation: Any
    columns: tuple[str, ...]
    possible_columns: tuple[str, ...] = ()
    equality_columns: tuple[str, ...] = ()

    @property
    def checks_names_only(self) -> bool:
        return str(self.expectation.expectation_type).startswith(_NAME_EXPECTATIONS)

    def adapted_to(self, rows: pd.DataFrame) -> Any:
        """A copy of the expectation for these rows, with its dates as times where they hold times.

        JSON has days as text and pandas as times, and the library does not always match the two.
        """
        for name in self.equality_columns:
            if name in rows and pd.api.types.is_datetime64_any_dtype(rows[name]):
                raise SpecError(
                    f"“{self.title}” has a condition with ==, != or `in` on the time {name!r}, "
                    "which pandas never finds equal. Write it with >= and <."
                )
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
        if expectation.expectation_type in _SET_EXPECTATIONS:
            expectation.value_set = list(map(as_time, expectation.value_set))
        return expectation


def read_entry(file_name: str, number: int, written: Any) -> SuiteEntry:
    where = f"Expectation {number} of {file_name}"
    try:
        (expectation,) = library().ExpectationSuite("own", [written]).expectations
    except Exception as error:
        raise SpecError(
            f"{where} is not one that Great Expectations {library().__version__} can load.",
            details=f"{error}\n{error.__cause__ or ''}".strip(),
        ) from None
    kind, arguments = expectation.expectation_type, expectation.configuration.kwargs
    if kind in _NEED_SQL or "like_pattern" in kind:
        raise SpecError(f"{where}, {kind}, needs a SQL data source. Run it upstream instead.")
    if any(isinstance(value, dict) and "$PARAMETER" in value for value in arguments.values()):
        raise SpecError(f"{where} has a $PARAMETER, which a release cannot fill. Write its value.")
    if kind.startswith(_NAME_EXPECTATIONS):
        about = f" on {arguments['column']}" if "column" in arguments else ""
        return SuiteEntry(f"{number}. {kind}{about}", expectation, ())
    own = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    own += arguments.get("column_list", [])
    conditions = list(_conditions(arguments.get("row_condition")))
    named = [c[key]["name"] for c in conditions for key in ("column", "other_column") if key in c]
    texts = [condition.get("pass_through_filter", "") for condition in conditions]
    equality_columns = [
        c["column"]["name"] for c in conditions if "parameter" in c and c["operator"] in _MATCHES
    ]
    equality_columns += [
        name for text in texts for found in _MATCH.findall(text) for name in found if name
    ]
    possible_columns = [
        name for text in texts for pair in _TOKEN.findall(text) for name in pair if name
    ]
    about = f" on {', '.join(own)}" if own else ""
    return SuiteEntry(
        f"{number}. {kind}{about}",
        expectation,
        (*own, *named),
        tuple(possible_columns),
        tuple(equality_columns),
    )


def _conditions(condition: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(condition, str):
        yield {"pass_through_filter": condition}
    elif condition:
        yield condition
        for part in condition.get("conditions", ()):
            yield from _conditions(part)
