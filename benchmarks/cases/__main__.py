"""Build the cases from their publishers' files, which you download into one folder.

The files may lie at any depth, and stay in their archives. A case whose file is missing is passed
over, with the address of its publisher, and the exit code is then 1. Nothing is downloaded.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.cases.building import build
from benchmarks.cases.recipes import RECIPES
from benchmarks.common import BUILT_CASES
from benchmarks.publishers import PublishedFileError


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cases", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the publishers' files are")
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"all of {', '.join(RECIPES)} by default"
    )
    parser.add_argument(
        "--into", type=Path, default=BUILT_CASES, help="in place of benchmarks/work/cases"
    )
    args = parser.parse_args(words)
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    if unknown := sorted(set(args.cases) - set(RECIPES)):
        parser.error(f"no such case: {', '.join(unknown)}. Choose from {', '.join(RECIPES)}")
    code = 0
    for name in args.cases or RECIPES:
        try:
            train, test = build(name, RECIPES[name], args.folder, args.into / name)
        except PublishedFileError as error:
            print(f"{name}: not built. {error}", file=sys.stderr)
            code = 1
        else:
            print(f"{name}: {train:,} training and {test:,} test rows, in {args.into / name}")
    return code


if __name__ == "__main__":
    sys.exit(main())
