"""Writing the gallery. A data file is named by its content, so a batch writes only those that it changed.

The page names the data files, and is replaced last and in one step. Until then the old page and its files are whole.
"""

import hashlib
import json
import os
import time
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.collection.stage import photo_root_of
from lhmst_platform.publishing.results import gallery_path
from lhmst_platform.storage.atomic import write_atomically

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

GALLERY_SOURCES = [
    Path(__file__).with_name(name)
    for name in ("data.sql", "page.html", "style.css", "elements.js", "object.js", "pages.js")
]


class Page(NamedTuple):
    html: str
    data_files: set[str]


def write_data(project_dir: Path, db: "DuckDBPyConnection") -> Page:
    """Add the data files that are missing, and return the page that shows them."""
    queries, template, style, *scripts = (path.read_text("utf-8") for path in GALLERY_SOURCES)
    folder = _data_folder(project_dir)
    folder.mkdir(parents=True, exist_ok=True)
    # A file that a killed run cut short has the wrong size, and is written again.
    sizes = {entry.name: entry.stat().st_size for entry in os.scandir(folder)}
    db.execute(queries)
    db.execute("SELECT subject, content FROM gallery_data")
    files = {}
    for subject, text in iter(db.fetchone, None):
        content = f"receive({text})\n".encode()
        files[subject] = name = f"{hashlib.sha256(content).hexdigest()[:20]}.js"
        if sizes.get(name) != len(content):
            (folder / name).write_bytes(content)

    overview = json.loads(db.execute("FROM gallery_overview").fetchall()[0][0])
    root = Path(photo_root_of(project_dir))
    overview |= {
        "files": files,
        "root_url": root.as_uri() if root.is_absolute() else None,
        "published_at": time.time() * 1000,
    }
    # No name may end the script element that holds the overview.
    overview_text = json.dumps(overview, separators=(",", ":")).replace("<", "\\u003c")
    html = Template(template).substitute(style=style, script="\n".join(scripts), overview=overview_text)
    return Page(html, set(files.values()))


def swap_page(project_dir: Path, page: Page) -> None:
    index, folder = gallery_path(project_dir), _data_folder(project_dir)
    write_atomically(index, page.html.encode())
    for path in [*folder.iterdir(), *index.parent.glob(".*.tmp")]:
        if path.name not in page.data_files:
            path.unlink()


def _data_folder(project_dir: Path) -> Path:
    return gallery_path(project_dir).with_name("data")
