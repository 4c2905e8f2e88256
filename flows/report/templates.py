"""Load the HTML template of one of our pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


def page_template(folder: str) -> Template:
    """The `page.html` in this folder of `flows`. It escapes all text."""
    return Environment(
        loader=PackageLoader("flows", folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")
