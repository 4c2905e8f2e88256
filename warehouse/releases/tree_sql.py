"""A tree as one DuckDB expression over raw columns, which predicts as `predict` does.

The analyst's table may type its columns in any way, so the expression reads each cell through its
text and `typeof`. It first gives each column a code, the first leaf of the finest range that the
tree tells apart, and then walks the tree on those codes. No cell can make it fail.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from diffgen.domain.columns import ABOVE, OUTSIDE, TICK_SLACK, Column, Scale
from diffgen.domain.matching import NUMBER, SPACES, UNPADDED_NUMBER, Form
from diffgen.methods.trees.tree import Tree, TreeNode, class_names
from diffgen.spec import Spec
from warehouse.sources import cell_sql
from warehouse.storage import sql

Key = TypeVar("Key")
When = tuple[str, str]

FRACTIONS = "DOUBLE|FLOAT|DECIMAL[^]]*"
NUMBERS = f"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|{FRACTIONS}"


def scoring_sql(spec: Spec, tree: Tree) -> str:
    """The predicted class as text, and NULL where that class is missing."""
    classes = ["NULL::VARCHAR" if name is None else sql.text(name) for name in class_names(spec)]
    if not tree.columns:
        return classes[tree.root.prediction]
    slots = {column: f"codes[{place}]" for place, column in enumerate(tree.columns, 1)}

    def walk(node: TreeNode) -> str:
        own = classes[node.prediction]
        if node.column is None or all(n.prediction == node.prediction for n in node.walk()):
            return own
        whens = [
            (f"{slots[node.column]} < {stop}", walk(child))
            for stop, child in zip(node.edges[1:], node.children, strict=True)
        ]
        return _case(whens, own)

    codes = []
    for i in tree.columns:
        edges = {edge for node in tree.root.walk() if node.column == i for edge in node.edges}
        codes.append(_Reader(spec.columns[i], sorted(edges)).code())
    listed = ",\n".join(codes)
    return sql.let("codes", f"[\n{listed}\n]", walk(tree.root))


@dataclass(frozen=True)
class _Reader:
    """Reads one column. A value outside the spec, with no rule for it, has the code NULL."""

    column: Column
    edges: list[int]

    def code(self) -> str:
        column, cell = self.column, sql.name(self.column.name)
        null = f"{cell} IS NULL OR ({self._typed('DOUBLE|FLOAT')} AND isnan({self._double}))"
        whens = [(null, self._result(column.null_code))]
        if column.scale:
            whens += self._text_matches(self._text)
            return _case(whens, sql.let("n", self._number(), self._bucket(column.scale)))
        numbers = self._matches(self._double, column.matcher.numbers, _literal)
        typed = self._typed(NUMBERS if column.matcher.exact_as_floats else FRACTIONS)
        whens.append((typed, _case(numbers, self._result(OUTSIDE))))
        text = _case([(self._typed("DATE|TIMESTAMP[^]]*"), f"left({self._utc}, 10)")], self._text)
        matches = self._text_matches("t")
        if column.matcher.exact_as_floats:
            number = cell_sql.text_number(_in_form("t", "folded"), UNPADDED_NUMBER)
            matches += self._matches(number, column.matcher.numbers, _literal)
        day = f"({cell_sql.as_date('t', 'text')})::VARCHAR"
        matches += self._matches(day, column.matcher.days, sql.text)
        matched = _case(matches, self._result(OUTSIDE))
        return _case(whens, sql.let("t", text, matched))

    @property
    def _text(self) -> str:
        return f"{sql.name(self.column.name)}::VARCHAR"

    @property
    def _double(self) -> str:
        return f"TRY_CAST({self._text} AS DOUBLE)"

    @property
    def _utc(self) -> str:
        """The cell's text, with a zoned time put in UTC whatever the session's zone is."""
        moment = f"make_timestamp(epoch_us(TRY_CAST({self._text} AS TIMESTAMPTZ)))::VARCHAR"
        zoned = self._typed("TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ_NS")
        return f"if({zoned}, {moment} || 'Z', {self._text})"

    def _typed(self, types: str) -> str:
        return f"regexp_full_match(typeof({sql.name(self.column.name)}), {sql.text(types)})"

    def _result(self, code: int) -> str:
        code = self.column.fallbacks.get(code, code)
        return "NULL::INT" if code < 0 else str(self.edges[bisect_right(self.edges, code) - 1])

    def _matches(
        self, subject: str, codes: Mapping[Key, int], literal: Callable[[Key], str]
    ) -> list[When]:
        found = defaultdict(list)
        for key, code in codes.items():
            found[self._result(code)].append(literal(key))
        return [(f"{subject} IN ({', '.join(keys)})", result) for result, keys in found.items()]

    def _text_matches(self, text: str) -> list[When]:
        return [
            when
            for form, codes in self.column.matcher.texts
            for when in self._matches(_in_form(text, form), codes, sql.text)
        ]

    def _number(self) -> str:
        """The cell as a number, or as a day number, and NULL if it is neither."""
        if self.column.kind == "date":
            return sql.let(
                "t", self._utc, cell_sql.as_number("t", "text", "date", self.column.timezone)
            )
        return sql.let("t", _in_form(self._text, "folded"), cell_sql.text_number("t", NUMBER))

    def _bucket(self, scale: Scale) -> str:
        column = self.column
        whens = self._matches("n", dict.fromkeys(column.marker_numbers, column.null_code), _literal)
        outside = f"n IS NULL OR n < {_literal(scale.low)}"
        if scale.kind == "integer" and column.otherwise != "clamp":
            outside += " OR n <> floor(n)"
        whens += [
            (f"n > {_literal(scale.high)}", self._result(ABOVE)),
            (outside, self._result(OUTSIDE)),
        ]
        tick = "n"
        if scale.kind == "real":
            tick = f"n * {_literal(scale.ticks_per_unit)} + {_literal(TICK_SLACK)}"
        starts = [edge for edge in self.edges if edge < len(column.values)]
        whens += [(f"{tick} < {scale.edges[stop]}", str(start)) for start, stop in pairwise(starts)]
        return _case(whens, str(starts[-1]))


def _in_form(text: str, form: Form) -> str:
    trimmed = f"trim({text}, {' || '.join(f'chr({ord(space)})' for space in SPACES)})"
    return {"exact": text, "trimmed": trimmed, "folded": f"lower({trimmed})"}[form]


def _literal(number: float) -> str:
    return f"'{number!r}'::DOUBLE"


def _case(whens: Iterable[When], otherwise: str) -> str:
    lines = "".join(f"\nWHEN {test} THEN {result}" for test, result in whens)
    return f"CASE{lines}\nELSE {otherwise} END" if lines else otherwise
