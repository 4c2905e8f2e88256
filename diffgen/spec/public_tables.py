"""Give the columns that refer to public tables their values: the keys of those tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from diffgen.errors import DataError
from diffgen.schema import limits
from diffgen.schema.sql_types import is_whole
from diffgen.spec import Spec, tree

if TYPE_CHECKING:
    import pandas as pd

# Keys are grouped by a column of their table if that leaves at least so many in an average group.
# A model can then learn of a group what noise would hide of each key.
LEAST_GROUP = 3


def with_public_keys(spec: Spec, tables: Mapping[str, "pd.DataFrame"]) -> Spec:
    """`tables` has each of the spec's `public_tables`. Stated `values` must be among its keys."""
    if not spec.document.public_tables:
        return spec
    document = spec.document.model_copy(deep=True)
    for name, stated in spec.document.public_tables.items():
        keys = key_texts(name, tables[name], stated.key)
        for own in spec.table_specs:
            entries = tree.columns_by_table(document)[own.table.name]
            for column in (c for c in own.columns if entries[c.name].references == name):
                entry = entries[column.name]
                if tree.is_unread_lookup(entry):
                    entry.taxonomy = _grouped(keys, tables[name], stated.key)
                elif strays := sorted({*column.values} - {*keys}):
                    raise DataError(
                        f"{column.name} lists {strays[0]!r}, which is no key of {name}. Take "
                        "`values` out, and it gets every key of that table."
                    )
    return spec.with_keys(document)


def key_texts(name: str, table: "pd.DataFrame", key: str) -> list[str]:
    """Each row's key, as the category that stands for it."""
    if not 0 < len(table) <= limits.PUBLIC_ROWS:
        raise DataError(
            f"The public table {name} must have from 1 to {limits.PUBLIC_ROWS:,} rows. To release "
            "a column of a larger one, join it to the private table in a view."
        )
    # This brings in pandas, which `diffgen plan` does without.
    from diffgen.schema.encoding import find_column

    cells = find_column(table, key)
    texts = [str(cell).strip() for cell in cells]
    if cells.dtype.kind == "f":
        texts = [text.removesuffix(".0") for text in texts]
    if cells.isna().any() or "" in texts or len({*texts}) < len(texts):
        raise DataError(f"Each row of the public table {name} needs a {key!r} of its own.")
    return texts


def _grouped(keys: list[str], table: "pd.DataFrame", key: str) -> Any:
    """The keys, under the values of the column of text that has the most, yet few enough."""
    order = sorted(range(len(keys)), key=lambda k: (is_whole(keys[k]) and int(keys[k]), keys[k]))
    labels = {
        str(name): [f"{name}: {cell}" for cell in cells]
        for name, cells in table.items()
        if str(name).lower() != key.lower() and cells.dtype.kind in "OUb"
    }
    fitting = [own for own in labels.values() if 1 < len({*own}) <= len(keys) / LEAST_GROUP]
    if not fitting:
        return [keys[k] for k in order]
    groups, chosen = dict[str, list[str]](), max(fitting, key=lambda own: len({*own}))
    for k in order:
        groups.setdefault(chosen[k], []).append(keys[k])
    return groups
