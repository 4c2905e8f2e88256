"""The SQL types that hold numbers."""

import re

# Each with the NumPy type of the same range.
WHOLE_TYPES = {
    "TINYINT": "int8",
    "SMALLINT": "int16",
    "INTEGER": "int32",
    "BIGINT": "int64",
    "UTINYINT": "uint8",
    "USMALLINT": "uint16",
    "UINTEGER": "uint32",
    "UBIGINT": "uint64",
}
FLOAT_TYPES = {"FLOAT": "float32", "DOUBLE": "float64"}
DECIMAL = re.compile(r"DECIMAL\(([0-9]{1,2}),([0-9]{1,2})\)")
DECIMAL_DIGITS = 38


def is_number_type(name: str) -> bool:
    return name in WHOLE_TYPES or name in FLOAT_TYPES or bool(DECIMAL.fullmatch(name))
