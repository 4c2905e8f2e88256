"""Great Expectations judges each distinct frame of summaries once in a test process.

It takes about half of a small release, and hundreds of tests release one table under one spec. Its
results depend on the frame and the expectations alone, so a repeat gets the first results. The
summaries are still computed each time. The command's processes and a steward's own suites never use
this cache.
"""

import pickle

from expectations.library import run_each

_results = {}


def run_each_once(frame, checks, result_format):
    asked = {words: (type(check).__name__, check.dict()) for words, check in checks.items()}
    key = pickle.dumps((frame, asked, result_format))
    if key not in _results:
        _results[key] = run_each(frame, checks, result_format)
    return _results[key]
