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


def total_suffix(of: str, by: Sequence[str]) -> str:
    """`_sum_cost_by_ward` for the total of cost by ward."""
    return f"{SUM_PREFIX}{_word(of)}{keep_suffix(by) if by else ''}"


def is_unreserved(suffix: str) -> bool:
    """Whether another release may bear the name that this suffix gives a table.

    Format 1 had no such tables, and its names stay valid.
    """
    return suffix in (LINKS_SUFFIX, REPLICATES_SUFFIX) or suffix.startswith(SUM_PREFIX)


def _word(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower())
