"""Give each source and each place one spelling, so that neither is charged to two budgets."""

import re
import string

from diffgen.spec.document import Read
from warehouse.storage import sql

_PART = r'"(?:[^"]|"")+"|[^."]+'
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SAME_STORE = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb"}


def fold_name(name: str) -> str:
    """A name as DuckDB compares it, which ignores the case of ASCII letters and of no others."""
    return name.translate(_ASCII_LOWER)


def name_parts(text: str) -> list[str]:
    """Split a qualified name such as `sales."Q1.2025"` into its unquoted parts."""
    if not re.fullmatch(rf"({_PART})(\.({_PART}))*", text.strip()):
        return [text]
    parts = re.findall(_PART, text.strip())
    return [p[1:-1].replace('""', '"') if p.startswith('"') else p.strip() for p in parts]


def join_name(parts: list[str]) -> str:
    """The one spelling of a qualified name: folded, without `main`, and quoted only if need be."""
    parts = [fold_name(part) for part in parts]
    parts = parts[1:] if parts[0] == "main" and len(parts) > 1 else parts
    return ".".join(sql.name(part) if re.search(r'[."]|^\s|\s$', part) else part for part in parts)


def canonical_name(text: str) -> str:
    """The spelling of a source that need not be in the warehouse."""
    return join_name(name_parts(text))


def location(read: Read | None) -> str:
    """Where a folder or a Spark table lives, whichever engine reads it. Empty for the warehouse."""
    if read is None:
        return ""
    if read.parquet:
        return canonical_location("parquet:" + read.parquet.rstrip("/") + "/")
    table = str(read.table).replace("`", "").lower()
    return "table:" + table.removeprefix("spark_catalog.").removeprefix("default.") + "/"


def canonical_location(text: str) -> str:
    """One spelling for a location, whichever URL scheme or login reaches it."""
    url = re.fullmatch(r"parquet:([^/:]+)://([^/]*)/+(.*)", text, re.S)
    if url is None:
        return text
    scheme = _SAME_STORE.get(url[1], url[1])
    host = url[2].rpartition("@")[2] if scheme == "s3" else url[2]
    return f"parquet:{scheme}://{host.lower()}/{url[3]}"
