"""Keep users' text as text in SQL."""

import glob


def name(*parts: str) -> str:
    """A quoted identifier, such as `"main"."a""b"`."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def text(value: str) -> str:
    """A string literal."""
    return "'" + value.replace("'", "''") + "'"


def cast(value: str, type_name: str) -> str:
    """A float becomes a DECIMAL through its text, or 0.1 would gain digits."""
    if type_name.startswith("DECIMAL"):
        value = f"CAST({value} AS VARCHAR)"
    return f"CAST({value} AS {type_name})"


def file(path: str) -> str:
    """A literal for one file, which DuckDB would otherwise take for a pattern."""
    return text(glob.escape(path))


def let(variable: str, value: str, body: str) -> str:
    """Compute `value` once. `variable` hides any column of its name from `body`."""
    return f"array_extract(list_transform([{value}], lambda {variable}: {body}), 1)"
