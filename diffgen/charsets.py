"""Which encoding a file's bytes are in: a form of Unicode, or cp1252. No other is guessed."""

import codecs
import math

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

# UTF-16 and UTF-32 count only after a byte-order mark. Offered `utf_16_le` or `utf_16_be`, the
# library finds Chinese in some short UTF-8 and cp1252 tables.
UNICODE = ["utf_8", "utf_16", "utf_32"]


def guess_encoding(raw: bytes) -> str | None:
    """An encoding that decodes all of `raw`, or None."""
    matches = from_bytes(
        raw,
        cp_isolation=[*UNICODE, "cp1252"],
        # Any limit on odd-looking text refuses some columns of prices or codes.
        threshold=math.inf,
        # Or a cell that says "charset=cp1252" would decide.
        preemptive_behaviour=False,
    )
    # The library's own order can put cp1252 above valid UTF-8, as it does for "JOSÉ;McÉ".
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    return None if best is None else codecs.lookup(best.encoding).name


def marked_encoding(start: bytes) -> str | None:
    """What a byte-order mark declares, whether or not the bytes after it agree."""
    name, _ = identify_sig_or_bom(start)
    return codecs.lookup(name).name if name and name in UNICODE else None
