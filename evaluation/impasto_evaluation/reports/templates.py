"""The templates of the HTML pages, which lie beside this module."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(name: str, **values: object) -> str:
    """Fill in the template `NAME.html.jinja`. Every value is escaped, so that users' text stays text."""
    return _ENVIRONMENT.get_template(f"{name}.html.jinja").render(values)
