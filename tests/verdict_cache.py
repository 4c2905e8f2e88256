"""Great Expectations judges each distinct column of summaries once in a run of the tests.

It takes about half of a small release, and hundreds of tests release much the same table. A result
depends on the expectation and the columns that it names alone, so a repeat gets the first result,
from a folder that workers and forks share. The summaries are still computed each time.

A process calls the library every time unless its environment names that folder. So do a fresh
interpreter and a steward's own suite.
"""

import hashlib
import os
import pickle
from pathlib import Path

from expectations import summaries
from expectations.library import run_each

FOLDER_VARIABLE = "TESTS_VERDICT_CACHE"


def install():
    assert summaries.run_each is run_each
    summaries.run_each = _run_each_once


def _run_each_once(frame, checks, result_format):
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return run_each(frame, checks, result_format)
    files = {
        words: Path(folder, _digest(frame, check, result_format)) for words, check in checks.items()
    }
    if new := {words: check for words, check in checks.items() if not files[words].exists()}:
        for words, result in run_each(frame, new, result_format).items():
            draft = Path(folder, str(os.getpid()))
            draft.write_bytes(pickle.dumps(result))
            draft.replace(files[words])
    return {words: pickle.loads(file.read_bytes()) for words, file in files.items()}


def _digest(frame, check, result_format):
    asked = vars(check)
    named = [asked[key] for key in ("column", "column_A", "column_B") if key in asked]
    is_local = named and not asked["row_condition"]
    seen = [
        (name, frame[name].dtype, frame[name].tolist())
        for name in frame
        if name in named or not is_local
    ]
    question = (type(check), asked, result_format, frame.index.tolist(), seen)
    return hashlib.sha256(repr(question).encode()).hexdigest()
