"""One name means one class, so that a reader who meets a name can search for it."""

import ast
from collections import defaultdict

from tests.support import ROOT

PACKAGES = ("diffgen", "warehouse", "expectations", "flows")


def repeated_classes(sources):
    """Each class name that is defined more than once, with its files."""
    files = defaultdict(list)
    for file, text in sources.items():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ClassDef):
                files[node.name].append(file)
    return {name: found for name, found in files.items() if len(found) > 1}


def test_no_class_name_is_defined_twice():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    assert {file.relative_to(ROOT).parts[0] for file in files} == set(PACKAGES)
    sources = {file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in files}
    assert repeated_classes(sources) == {}


def test_a_repeated_name_is_found_even_inside_a_function():
    sources = {"a.py": "class Step: ...\nclass Plan: ...", "b.py": "def f():\n    class Step: ..."}
    assert repeated_classes(sources) == {"Step": ["a.py", "b.py"]}
