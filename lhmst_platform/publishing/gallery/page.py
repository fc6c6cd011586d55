"""The one page that draws every view, for the static gallery and for `lhmst serve` alike. It holds no data."""

import hashlib
from functools import cache
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).parent
# In the order in which they run, as one script.
_SCRIPTS = [
    _FOLDER / "scripts" / f"{name}.js"
    for name in (
        *("elements", "words", "results", "navigation", "selection", "corrections", "commands", "viewer"),
        *("objects", "photos", "changes", "review", "checks", "find", "keys", "start"),
    )
]
QUERIES = _FOLDER / "data.sql"
GALLERY_SOURCES = [QUERIES, _FOLDER / "page.html", _FOLDER / "style.css", *_SCRIPTS]


@cache
def layout() -> str:
    """Tells whether a page and the data files come from the same code."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in GALLERY_SOURCES)).hexdigest()[:16]


def page_script() -> str:
    return "\n".join(path.read_text("utf-8") for path in _SCRIPTS)


def page_html(*, served: bool) -> str:
    template, style = ((_FOLDER / name).read_text("utf-8") for name in ("page.html", "style.css"))
    return Template(template).substitute(served=str(served).lower(), layout=layout(), style=style, script=page_script())
