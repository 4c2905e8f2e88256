"""Rules of the layout that neither ruff nor import-linter holds."""

import ast

from tests.support import ROOT, python_files


def private_imports(source):
    imports = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom))
    names = (
        part
        for node in imports
        for alias in node.names
        for part in (*(node.module or "").split("."), alias.name)
    )
    return [name for name in names if name.startswith("_") and not name.startswith("__")]


def test_no_module_imports_anothers_underscore_names():
    """ruff's SLF001 holds the same for attributes."""
    assert private_imports("from a._b import _c, d") == ["_b", "_c", "_b"]
    for file in python_files():
        assert private_imports(file.read_text("utf-8")) == [], file


def test_the_tests_mirror_the_folders():
    for file in (ROOT / "tests").rglob("test_*.py"):
        assert (ROOT / file.parent.relative_to(ROOT / "tests")).is_dir(), file
