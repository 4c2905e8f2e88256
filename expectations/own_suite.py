"""Run the steward's own suite, which `expectations` names, on true rows before the charge.

Only the columns that it names are read. A verdict gives an expectation's place, type and columns,
and never its arguments or what it saw: either may hold true values.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from diffgen.errors import DataError, SpecError
from diffgen.spec.text_file import read_text
from diffgen.spelling import nearest
from expectations.library import own_context, run_each
from expectations.suite_entry import SuiteEntry, read_entry
from expectations.verdicts import Verdict, as_rows
from warehouse.sources.columns import find_columns
from warehouse.sources.raw_rows import read_rows
from warehouse.sources.snapshot import Snapshot

# How many unexpected values the steward is shown for one expectation.
EXAMPLES_SHOWN = 5
# How much of an unexpected value, and of an observed one, the steward is shown.
EXAMPLE_CHARACTERS, OBSERVED_CHARACTERS = 200, 500


@dataclass(frozen=True)
class OwnSuite:
    """The steward's own Great Expectations suite, read from its JSON file."""

    file_name: str
    entries: Sequence[SuiteEntry]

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
            return cls(file.name, [read_entry(file.name, *each) for each in enumerate(listed, 1)])

    @property
    def names(self) -> list[str]:
        """The names of the columns that it may read."""
        return list(
            dict.fromkeys(n for e in self.entries for n in (*e.columns, *e.possible_columns))
        )

    def rows(self, snapshot: Snapshot) -> pd.DataFrame:
        """The source's rows in those columns, which are spelled as the suite spells them."""
        found = find_columns(snapshot.engine.columns(), self.names)
        return read_rows(snapshot, found, self.file_name)

    def check(self, snapshot: Snapshot) -> list[Verdict]:
        rows, known = self.rows(snapshot), [column.name for column in snapshot.engine.columns()]
        absent = {e.title: [name for name in e.columns if name not in rows] for e in self.entries}
        results: dict[str, Any] = {}
        for frame, checks_names_only in ((pd.DataFrame(columns=known), True), (rows, False)):
            runnable = (
                e
                for e in self.entries
                if e.checks_names_only == checks_names_only and not absent[e.title]
            )
            results |= run_each(frame, {e.title: e.adapted_to(frame) for e in runnable}, "BASIC")
        failed = {}
        for title, names in absent.items():
            if names:
                failed[title] = f"no such column as {names[0]!r}.{nearest(names[0], known)}"
            elif not results[title].success:
                failed[title] = _what_was_seen(results[title].result)
        verdicts = [
            Verdict(self.file_name, e.title, e.title not in failed, ()) for e in self.entries
        ]
        if failed:
            raise DataError(
                f"{snapshot.request.source.name} failed {self.file_name}: {'; '.join(failed)}.",
                details="\n".join(f"  {title}: {seen}" for title, seen in failed.items()),
                checks=as_rows(verdicts),
            )
        return verdicts


def _what_was_seen(result: Mapping[str, Any]) -> str:
    if result.get("unexpected_count"):
        examples = dict.fromkeys(
            repr(v)[:EXAMPLE_CHARACTERS] for v in result.get("partial_unexpected_list", ())
        )
        shown = ", ".join(list(examples)[:EXAMPLES_SHOWN])
        return f"{result['unexpected_count']:,} unexpected, as in {shown}"
    if "observed_value" in result:
        return f"observed {str(result['observed_value'])[:OBSERVED_CHARACTERS]}"
    return "not met"
