"""The names of published tables and columns, and which of a spec's names would collide."""

import re
from collections.abc import Collection, Sequence

from diffgen.errors import SpecError

RESERVED_COLUMNS = (
    "_count",
    "_noisy_count",
    "_margin",
    "_noise_sd",
    "_weight",
    "_table",
    "_period",
    "_version",
)
SUM_COLUMNS = ("_noisy_sum", "_sum_margin", "_mean", "_mean_margin", "_clip_low", "_clip_high")
SUM_PREFIX, LINKS_SUFFIX, REPLICATES_SUFFIX = "_sum_", "_links", "_replicates"
# Format 2 let a spec's column bear this name. Such a release publishes no replicates.
REPLICATE_COLUMN = "_replicate"
_OF_RELATED_TABLE = re.compile(
    r"(?!_by_|_sum_)(_.+)(_(?:rows|sample|replicates|weights|counts|bins))"
)
_RESERVED_NAME = re.compile(r"_(rows|cut|counts|bins|periods|query|tree)$|_(v\d+|tree|query)(_|$)")


def check_release_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise SpecError(
            f"{name!r} must start with a letter, and hold up to 63 letters, digits, `_` and `-`, "
            "as in `name: visits`."
        )
    if clash := _RESERVED_NAME.search(name.lower()):
        raise SpecError(
            f"{name!r} would collide with the tables published for {name[: clash.start()]!r}. "
            f"Choose a name without `{clash[0]}`."
        )


def check_table_name(name: str, earlier: Sequence[str]) -> None:
    """A further table's name becomes part of those of its published tables."""
    if not re.search(r"\w", name) or "\0" in name:
        raise SpecError("a table needs a name.")
    if start := re.match(r"(by|sum|periods|v\d+)(_|$)", _word(name)):
        raise SpecError(
            f"a name that starts with `{start[1]}` would collide with other published tables. Give "
            f"it another, with `source: {name}`."
        )
    if clash := next((other for other in earlier if _word(other) == _word(name)), None):
        raise SpecError(
            f"{name!r} and {clash!r} would be published under one name. Give one another name, "
            "with its own as `source`."
        )


def check_column_name(name: str, earlier: Sequence[str]) -> None:
    if not name.strip() or "\0" in name:
        raise SpecError("a column needs a name.")
    if name.lower() in RESERVED_COLUMNS:
        raise SpecError(f"{name!r} would collide with a published column. Rename it in a view.")
    if name.lower() in map(str.lower, earlier):
        raise SpecError(f"{name!r} differs from another column only by case, which SQL ignores.")


def check_summed_names(columns: Sequence[str], by: Sequence[str]) -> None:
    """No column may pass for one that a table of sums adds. Those in `by` stand beside them, where
    SQL ignores case.
    """
    for name in columns:
        if (name.lower() if name in by else name) in SUM_COLUMNS:
            raise SpecError(
                f"{name!r} would collide with a column of the published sums. Rename it in a view."
            )


def read_count_column(columns: Sequence[str]) -> str:
    """`_read_count`. Format 2 let a spec's column bear that name, and ours then gains a `_`."""
    return unused_name("_read_count", columns)


def unused_name(name: str, columns: Collection[str]) -> str:
    """A name in lower case, followed by as many `_` as tell it from all of these columns."""
    while name in map(str.lower, columns):
        name += "_"
    return name


def is_variable(text: object) -> bool:
    """Whether this can name an environment variable, which no connection string can."""
    return isinstance(text, str) and bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text))


def keep_suffix(columns: Sequence[str]) -> str:
    """`_by_region_sex` for the kept table of region by sex."""
    return "_by_" + "_".join(map(_word, columns))


def total_suffix(of: str, by: Sequence[str], table: str | None = None) -> str:
    """`_sum_cost_by_ward` for the total of cost by ward. A child `table` is named before `of`."""
    summed = f"{table}_{of}" if table else of
    return f"{SUM_PREFIX}{_word(summed)}{keep_suffix(by) if by else ''}"


def table_suffix(table: str) -> str:
    """`_orders`, which begins the suffix of each published table of `orders`."""
    return f"_{_word(table)}"


def split_suffix(suffix: str) -> tuple[str, str]:
    """A related table's `table_suffix`, and the rest: `_orders` and `_rows`. The root has none."""
    related = _OF_RELATED_TABLE.fullmatch(suffix)
    return (related[1], related[2]) if related else ("", suffix)


def is_unreserved(suffix: str) -> bool:
    """Whether another release may bear the name that this suffix gives a table.

    Format 1 had no such tables, and its names stay valid.
    """
    is_later = suffix in (LINKS_SUFFIX, REPLICATES_SUFFIX) or suffix.startswith(SUM_PREFIX)
    return is_later or bool(split_suffix(suffix)[0])


def _word(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower())
