"""The public classes that a discovery sorts cells into, before any column has a domain."""

from enum import IntEnum


class CellKind(IntEnum):
    """Of the units that share a value, one counts as NEW. A code has digits, as V57 and 007 do."""

    BLANK = 0
    MARKER = 1
    DATE = 2
    TENTHS = 3
    HUNDREDTHS = 4
    LONGER_FRACTION = 5
    WHOLE = 6
    NEW_WHOLE = 7
    CODE = 8
    NEW_CODE = 9
    WORD = 10
    NEW_WORD = 11


# A code may be cut to its first letters and digits, as 250.83 to 250, and then to so many of them.
LONGEST_VALUE = 100
WHOLE_VALUE = LONGEST_VALUE + 1
DEPTHS = (WHOLE_VALUE, LONGEST_VALUE, 6, 5, 4, 3, 2, 1)
