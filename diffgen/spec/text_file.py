"""Read a small text file that a person saved."""

import codecs
from pathlib import Path

from diffgen.domain import limits
from diffgen.errors import SpecError


def read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            raw = stream.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read {file}: {error.strerror}.") from None
    if len(raw) > limits.SPEC_BYTES:
        raise SpecError(f"{file.name} is past the limit of {limits.SPEC_BYTES:,} bytes.")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise SpecError(f"{file.name} is not text that we can read. Save it as UTF-8.")
