"""Writing the gallery. A data file is named by its content, so a batch writes only those that it changed.

latest.js names the overview, which names the other data files. It is replaced last and in one step, so until then the
old results are whole. An open page watches it.
"""

import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lhmst_platform.publishing.gallery.page import QUERIES, layout, page_html
from lhmst_platform.publishing.results import gallery_path, roots_now
from lhmst_platform.storage.atomic import write_atomically

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DATA_FILE = re.compile(r"[0-9a-f]{20}\.js")


class Page(NamedTuple):
    overview: str
    data_files: set[str]


def write_data(project_dir: Path, db: "DuckDBPyConnection") -> Page:
    """Add the data files that are missing, and return the names of all that the results need."""
    folder = _data_folder(project_dir)
    folder.mkdir(parents=True, exist_ok=True)
    sizes = {entry.name: entry.stat().st_size for entry in _data_files(project_dir)}

    def write(text: str) -> str:
        content = _as_script(text)
        name = f"{hashlib.sha256(content).hexdigest()[:20]}.js"
        if sizes.get(name) != len(content):  # a file that a killed run cut short has the wrong size
            (folder / name).write_bytes(content)
        return name

    db.execute(QUERIES.read_text("utf-8"))
    db.execute("SELECT subject, content FROM gallery_data")
    files = {subject: write(text) for subject, text in iter(db.fetchone, None)}
    overview = json.loads(db.execute("FROM gallery_overview").fetchall()[0][0])
    now = {root: Path(location) for root, location in roots_now(db, project_dir).items()}
    roots = {
        root_id: {"prefix": prefix, "url": now[root].as_uri() if now[root].is_absolute() else None}
        for root_id, root, prefix in db.execute("FROM shown_roots").fetchall()
    }
    overview |= {"files": files, "roots": roots, "project": str(project_dir)}
    name = write(json.dumps(overview, separators=(",", ":"), sort_keys=True))
    return Page(name, {name, *files.values()})


def swap_page(project_dir: Path, page: Page) -> None:
    index = gallery_path(project_dir)
    write_atomically(index, page_html(served=False).encode())
    latest = {"layout": layout(), "overview": page.overview, "published_at": round(time.time() * 1000)}
    write_atomically(_latest_path(project_dir), _as_script(json.dumps(latest)))
    replaced = [Path(entry) for entry in _data_files(project_dir) if entry.name not in page.data_files]
    for path in [*replaced, *index.parent.glob(".*.tmp")]:
        path.unlink()


def read_latest(project_dir: Path) -> dict[str, Any] | None:
    """What latest.js says, or None before the first results. It is empty for a gallery from before that file."""
    try:
        return json.loads(_latest_path(project_dir).read_bytes().removeprefix(b"receive(").removesuffix(b")\n"))
    except FileNotFoundError:
        return {} if gallery_path(project_dir).exists() else None


def _as_script(text: str) -> bytes:
    return f"receive({text})\n".encode()


def _data_files(project_dir: Path) -> list[os.DirEntry[str]]:
    """Only lhmst's own, as a NAS or a file manager adds entries of its own to any folder."""
    return [entry for entry in os.scandir(_data_folder(project_dir)) if _DATA_FILE.fullmatch(entry.name)]


def _data_folder(project_dir: Path) -> Path:
    return gallery_path(project_dir).with_name("data")


def _latest_path(project_dir: Path) -> Path:
    return gallery_path(project_dir).with_name("latest.js")
