"""Take a file out of its gzip or zip wrapping, and tell its format from its first bytes."""

import gzip
import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from diffgen.errors import UsageError
from warehouse.loading.options import Options
from warehouse.loading.report import LoadReport

# How many archives may lie one inside another. The limit stops one that contains itself.
MAX_WRAPPINGS = 3
# The first bytes of each format that is read. Any other file is taken for text.
FORMATS = {
    rb"PAR1[\x00-\x08\x0e-\x1f]": "parquet",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": "stata",
    rb"\$FL[23]@\(#\)": "spss",
    rb"\x00{12}\xc2\xea\x81\x60": "sas",
    rb"HEADER RECORD\*{7}LIB": "sas transport",
}
# The first bytes of formats that are not read, and what to tell the steward.
UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as plain .xlsx",
    rb"\xfd7zXZ|BZh91AY|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed, but not by gzip or zip. Unpack it",
    rb"(?s).{257}ustar": "a tar archive. Take out the table",
    rb"%PDF-": "a PDF. Export the table as CSV",
    rb"SQLite format": "a SQLite database. Export the table as CSV",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "a web page or XML. Export it as CSV",
    rb"(?s).{40}ASCII SPSS PORT": "in SPSS's portable format. Save it as .sav",
    rb"\x00{12}\xc2\xea\x81\x63": "a SAS catalog, which is for --catalog. Find its data file",
}
# Every signature above lies within this many bytes of a file's start.
SIGNATURE_BYTES = 512
# How many of a zip file's members an error lists.
MEMBERS_SHOWN = 50


def unpack(path: Path, options: Options, folder: Path, report: LoadReport) -> Path:
    """The path of the plain file, which lies in `folder` if it was wrapped."""
    try:
        for depth in range(MAX_WRAPPINGS + 1):
            with path.open("rb") as file:
                start = file.read(SIGNATURE_BYTES)
            inner = folder / f"unpacked-{depth}"
            if start.startswith(b"\x1f\x8b"):
                copy(gzip.GzipFile(path), inner)
            elif not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                report.format = _format(start)
                return path
            elif _is_workbook(path):
                report.format = "excel"
                return path
            else:
                report.member = _extract(path, options.member, inner)
            path = inner
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        raise UsageError("The archive is damaged or cut short. Fetch it again.") from None
    raise UsageError(f"The file is packed more than {MAX_WRAPPINGS} times over. Unpack it first.")


def copy(source: IO[bytes] | gzip.GzipFile, target: Path) -> Path:
    with source, target.open("wb") as file:
        shutil.copyfileobj(source, file)
    return target


def _format(start: bytes) -> str:
    for mark, advice in UNSUPPORTED.items():
        if re.match(mark, start):
            raise UsageError(f"The file is {advice}, and load that.")
    return next((name for mark, name in FORMATS.items() if re.match(mark, start)), "csv")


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
                details="Members: " + ", ".join(map(repr, members[:MEMBERS_SHOWN])),
            )
        try:
            copy(archive.open(chosen[0]), target)
        except RuntimeError:
            raise UsageError(
                "The zip file needs a password, or is packed in a rare way. Unpack it first."
            ) from None
    return chosen[0]
