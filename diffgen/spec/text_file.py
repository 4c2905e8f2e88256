"""Read a small text file that a person saved."""

from pathlib import Path

from diffgen.charsets import guess_encoding
from diffgen.errors import SpecError
from diffgen.schema import limits


def read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            raw = stream.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read {file}: {error.strerror}.") from None
    if len(raw) > limits.SPEC_BYTES:
        raise SpecError(f"{file.name} is past the limit of {limits.SPEC_BYTES:,} bytes.")
    encoding = guess_encoding(raw)
    if encoding is None or "\0" in (text := raw.decode(encoding)):
        raise SpecError(f"{file.name} is not text that we can read. Save it as UTF-8.")
    return text.removeprefix("\ufeff")
