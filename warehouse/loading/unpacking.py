"""Take a file out of its gzip or zip wrapping, and tell its format from its first bytes."""

import gzip
import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from diffgen.errors import UsageError
from warehouse.loading.options import Options
from warehouse.loading.reading import Reading

MAX_WRAPPINGS = 3
FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as plain .xlsx",
    b"\xfd7zXZ": "packed with xz. Unpack it",
    b"BZh91AY": "packed with bzip2. Unpack it",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it",
    b"7z\xbc\xaf": "packed with 7-Zip. Unpack it",
    b"%PDF-": "a PDF. Export the table as CSV",
    b"SQLite format": "a SQLite database. Export the table as CSV",
}


def unpack(path: Path, options: Options, folder: Path, reading: Reading) -> Path:
    """The plain file, which lies in `folder` if it was wrapped or came through a pipe."""
    if not path.is_file():
        with path.open("rb") as pipe, (folder / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        path = folder / "piped"
    try:
        for depth in range(MAX_WRAPPINGS + 1):
            with path.open("rb") as file:
                start = file.read(512)
            inner = folder / f"unpacked-{depth}"
            if start.startswith(b"\x1f\x8b"):
                with gzip.open(path) as packed, inner.open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
            elif not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                reading.format = _format(start)
                return path
            elif _is_workbook(path):
                reading.format = "excel"
                return path
            else:
                reading.member = _extract(path, options.member, inner)
            path = inner
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        raise UsageError("The archive is damaged or cut short. Fetch it again.") from None
    raise UsageError(f"The file is packed more than {MAX_WRAPPINGS} times over. Unpack it first.")


def _format(start: bytes) -> str:
    for mark, advice in FOREIGN.items():
        if start.startswith(mark):
            raise UsageError(f"The file is {advice}, and load that.")
    if re.match(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)", start, re.IGNORECASE):
        raise UsageError("The file is a web page or XML. Export the table as CSV, and load that.")
    if start[257:262] == b"ustar":
        raise UsageError("The file is a tar archive. Unpack it, and load the table inside.")
    return "parquet" if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", start) else "csv"


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
    if {"mimetype", "content.xml"} <= names or "xl/workbook.bin" in names:
        raise UsageError("The file is an .ods or .xlsb workbook. Save it as .xlsx, and load that.")
    return "xl/workbook.xml" in names


def _extract(path: Path, wanted: str | None, target: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        members = [
            entry.filename
            for entry in archive.infolist()
            if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")
        ]
        if not members:
            raise UsageError("The zip file is empty.")
        chosen = [name for name in members if name == wanted] or [
            name for name in members if wanted in (None, PurePosixPath(name).name)
        ]
        if len(chosen) != 1:
            problem = f"has no single member {wanted!r}" if wanted else "holds several files"
            raise UsageError(
                f"The zip file {problem}. Choose one with --member NAME.",
                details="Members: " + ", ".join(map(repr, members[:50])),
            )
        try:
            with archive.open(chosen[0]) as packed, target.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
        except RuntimeError:
            raise UsageError(
                "The zip file needs a password, or is packed in a rare way. Unpack it first."
            ) from None
    return chosen[0]
