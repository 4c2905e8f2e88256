"""SQL that reads a cell as the id of a person."""

from diffgen.schema.matching import (
    WHOLE_WITH_POINT,
)
from warehouse.sources.cell_sql.text import SPACES_SQL, matches
from warehouse.sources.columns import Family


def person(cell: str, family: Family) -> str:
    """A cell as a person's id, which is text, or NULL. 17 and 17.0 are one person, in any type."""
    text = f"trim(CAST({cell} AS VARCHAR), {SPACES_SQL})"
    if family in ("text", "decimal"):
        whole = f"regexp_extract({text}, '^{WHOLE_WITH_POINT}', 1)"
        text = f"CASE WHEN {matches(text, WHOLE_WITH_POINT)} THEN {whole} ELSE {text} END"
    elif family in ("double", "single"):
        whole = f"TRY_CAST({cell} AS BIGINT)"
        text = f"CASE WHEN {cell} = {whole} THEN CAST({whole} AS VARCHAR) ELSE {text} END"
        text = f"CASE WHEN NOT isnan(CAST({cell} AS DOUBLE)) THEN {text} END"
    return f"nullif({text}, '')"
