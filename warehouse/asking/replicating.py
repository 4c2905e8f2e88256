"""Run a traced query on each replicate, and match the rows that it gives with the answer's."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import duckdb
import numpy as np
import pandas as pd

from diffgen.arrays import Flags, Floats, Ints
from diffgen.margins import margin
from warehouse.asking import syntax
from warehouse.asking.normalizing import PUBLISHED, tables_read
from warehouse.asking.relaxing import OUTER_JOINS
from warehouse.asking.syntax import PREFIX, Node
from warehouse.asking.tables import PublishedTables, ReplicateSet

KEY, LABEL = f"{PREFIX}key", f"{PREFIX}label"
_NUMBER = f"{PREFIX}replicate"
# The errors that a replicate's values can cause, such as the logarithm of a count of 0.
_UNDEFINED = (duckdb.DataError, duckdb.InvalidInputException)


def _on_replicate(tables: PublishedTables, tree: Node, stem: str) -> str:
    """A query's SQL, with the replicate `_NUMBER` in the place of all one release's rows."""
    rows = "SELECT * EXCLUDE (_replicate) FROM {} WHERE _replicate = {}"
    return _swapped(
        tables, tree, lambda own: rows.format(own.replicates, _NUMBER) if own.stem == stem else None
    )


def _swapped(
    tables: PublishedTables, tree: Node, stand_in: Callable[[ReplicateSet], str | None]
) -> str:
    """A query's SQL, in which each table of rows gives way to any query that `stand_in` gives."""

    def swap(node: Node) -> Node | None:
        own = node.get(PUBLISHED) and tables.replicates_of(node[PUBLISHED])
        if not own or not (rows := stand_in(own)):
            return None
        alias, columns = syntax.alias_of(node), node["column_name_alias"]
        return syntax.subquery(syntax.parse(rows), alias, columns) | {"sample": node["sample"]}

    return syntax.unparse(syntax.rewritten(tree, swap))


@dataclass
class Replication:
    """The margins, by the formula, of some numbers that are read from each row of an answer.

    `readout` gives the SQL that reads a query's `KEY`, its `LABEL` and further columns. `numbers`
    turns those, for the answer's rows, into an array of (row, number). `answer` is the readout of
    the answer itself. `is_size` marks the numbers that are the size of a group.
    """

    tables: PublishedTables
    query: Node
    relaxed_query: Callable[[], Node]
    readout: Callable[[str], str]
    numbers: Callable[[pd.DataFrame], Floats]
    answer: pd.DataFrame
    is_size: Flags
    # The labels of rows that the answer lacks, with how many replicates gave each.
    other_labels: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)

    @cached_property
    def sets(self) -> list[ReplicateSet]:
        found = map(self.tables.replicates_of, tables_read(self.query))
        return list(dict.fromkeys(each for each in found if each))

    @cached_property
    def row_weights(self) -> list[float]:
        """How many real rows each row stands for, in each table of rows that the query reads."""
        read = filter(self.tables.replicates_of, set(tables_read(self.query)))
        return list(map(self.tables.weight_of, read))

    @property
    def reads_child(self) -> bool:
        """Whether the query reads a child table. Only then do its groups' sizes matter."""
        return any(each.is_of_child for each in self.sets)

    @property
    def sizes(self) -> Floats:
        """If it `reads_child`, the numbers that are sizes, as the whole rows give them."""
        return self._released[:, self.is_size]

    def margins(self) -> Floats:
        """Each release's part is found alone. Their sum holds however their errors are related."""
        total = np.where(np.isfinite(self._released), 0.0, np.inf)
        for replicates in {own.stem: own for own in self.sets}.values():
            total += margin(list(self._changes(replicates)), replicates.factor)
        return total

    @cached_property
    def _released(self) -> Floats:
        return self._with_whole_sizes(self.query, self.numbers(self.answer))

    def _with_whole_sizes(self, query: Node, numbers: Floats) -> Floats:
        """A query may read a sample, but the replicates that stand in for it are whole."""
        if not self.reads_child or max(self.row_weights) == 1:
            return numbers
        on_rows = _swapped(self.tables, query, lambda own: f"SELECT * FROM {own.rows}")
        return np.where(self.is_size, self._run(on_rows, is_relaxed=True)[0], numbers)

    @cached_property
    def _relaxed(self) -> tuple[Node, Floats]:
        """The relaxed query, and its numbers on the released rows."""
        query = self.relaxed_query()
        numbers, _ = self._run(syntax.unparse(query), is_relaxed=True)
        return query, self._with_whole_sizes(query, numbers)

    def _changes(self, replicates: ReplicateSet) -> Iterator[Floats]:
        """Each replicate's θᵣ − θ. A row that it lacks is read from the relaxed query."""
        written, relaxed = _on_replicate(self.tables, self.query, replicates.stem), ""
        for number in map(str, range(1, replicates.count + 1)):
            values, is_lacking = self._run(written.replace(_NUMBER, number))
            with np.errstate(invalid="ignore"):
                changes = values - self._released
                if is_lacking.any():
                    query, released = self._relaxed
                    relaxed = relaxed or _on_replicate(self.tables, query, replicates.stem)
                    values, _ = self._run(relaxed.replace(_NUMBER, number), is_relaxed=True)
                    changes[is_lacking] = (values - released)[is_lacking]
            yield changes

    def _run(self, query: str, *, is_relaxed: bool = False) -> tuple[Floats, Flags]:
        """A query's numbers for each row of the answer, and which of those rows it lacks."""
        # The relaxed form of a query that joins may not bind, and then says nothing.
        failures = (*_UNDEFINED, duckdb.BinderException) if is_relaxed else _UNDEFINED
        try:
            found = self.tables.connection.execute(
                f"SELECT DISTINCT * FROM ({self.readout(query)})"
            ).df()
        except failures as error:
            self.notes[f"The query fails on a replicate: {str(error).splitlines()[0]}"] = None
            unknown = np.full_like(self.numbers(self.answer), np.nan)
            return unknown, np.zeros(len(self.answer), bool)
        matched = self._matched(found)
        is_lacking = matched[KEY].isna().to_numpy()
        if not is_relaxed:
            self.other_labels.update(set(found[LABEL].dropna()) - set(self.answer[LABEL]))
        return np.where(is_lacking[:, None], np.nan, self.numbers(matched)), is_lacking

    def _matched(self, found: pd.DataFrame) -> pd.DataFrame:
        """Its row for each of the answer's, or one of NULLs where it has none or several."""
        rows = _places(found, KEY, self.answer[KEY])
        if self._has_outer_join and self.answer[LABEL].is_unique:
            # A row that found no partner in the answer has another key once it finds one.
            rows = np.where(rows < 0, _places(found, LABEL, self.answer[LABEL]), rows)
        return found.reindex(rows).reset_index(drop=True)

    @cached_property
    def _has_outer_join(self) -> bool:
        return any(node.get("join_type") in OUTER_JOINS for node in syntax.walk(self.query))


def _places(found: pd.DataFrame, by: str, wanted: "pd.Series[str]") -> Ints:
    """Where each wanted value lies in a column, or -1 if it is not there just once."""
    single = found[by].drop_duplicates(keep=False)
    places = np.append(single.index, -1)[pd.Index(single).get_indexer(pd.Index(wanted))]
    return np.asarray(places, np.int64)
