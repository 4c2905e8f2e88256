"""Keep users' text as text in SQL."""


def name(*parts: str) -> str:
    """A quoted identifier, such as `"main"."a""b"`."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def text(value: str) -> str:
    """A string literal."""
    return "'" + value.replace("'", "''") + "'"
