"""How soon `lhmst serve` answers, in Chromium: `python -m benchmarks.serving PHOTOS --images 100000`.

The results and the index are simulated, as in `publishing` and `large_index`, but for the real photos in PHOTOS. Every
eighth of those is kept out, and dropped on the page. Each time runs from the key or the drop to the frame that shows
the outcome. Every correction is made twice: at rest, and while the one before is being published.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.corrections import add_earlier, publish_clusters
from benchmarks.harness import fill, new_project, real_photos
from benchmarks.large_index import borrow_features, simulate_index
from benchmarks.publishing import simulate
from lhmst_platform import Project
from lhmst_platform.matching.tables import INDEX_SHARDS
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import IMAGES
from lhmst_platform.web.server import serving

# For each [selector, pattern], the seconds from the next key or drop to the first frame after which it is on the page.
_WATCH = """(signs) => {
    say();
    const start = new Promise((resolve) => {
        for (const type of ["keydown", "change"]) addEventListener(type, resolve, { once: true, capture: true });
    });
    const time = ([selector, pattern]) => new Promise((resolve) => {
        const finish = async () => resolve((performance.now() - (await start).timeStamp) / 1000);
        const observer = new MutationObserver(() => {
            if (!new RegExp(pattern).test(document.querySelector(selector).textContent)) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(finish));
        });
        observer.observe(document.body, { childList: true, subtree: true });
    });
    window.times = Promise.all(signs.map(time));
}"""


class SimulatedProject(Project):
    def apply_corrections(self) -> list[str]:
        publish_clusters(self)
        return []


def simulate_project(folder: Path, photos: list[Path], count: int) -> None:
    lender = new_project(folder / "lender")
    lender.sync(fill(folder / "photos", photos))
    project = Project(shutil.copytree(lender.directory, folder / "project", symlinks=True))
    with project.open_run() as run:
        real, shards = column(run.store.read(IMAGES), "image_id"), run.store.parts(INDEX_SHARDS)
        simulated = np.sort(np.random.default_rng(0).integers(0, 2**63 - 1, count - len(real)))
        simulate_index(run, simulated)
        run.store.set_parts(INDEX_SHARDS, [*shards, *run.store.parts(INDEX_SHARDS)], run.store.key(INDEX_SHARDS) or "")
        borrow_features(run, simulated, lender)
        simulate(run, count, count, np.concatenate([real, simulated]))
    publish_clusters(project)
    add_earlier(project, 1000)


def seconds_until(page: Page, act: Callable[[], object], *signs: list[str]) -> list[float]:
    page.evaluate(_WATCH, list(signs))
    act()
    return page.evaluate("times")


def time_corrections(page: Page) -> None:
    """On the largest objects. "Saving" comes once the page is drawn anew, and the message once the file is written."""

    def key(name: str, message: str) -> list[float]:
        signs = ["#progress", "^Saving"], ["#message", f"^{message}"]
        return seconds_until(page, partial(page.keyboard.press, name), *signs)

    def select(fragment: str, first: int, last: int) -> None:
        page.evaluate("go", fragment)
        page.locator(".card .check").nth(first).click()
        if last > first:
            page.locator(".card .check").nth(last).click(modifiers=["Shift"])

    def name() -> list[float]:
        page.evaluate("go", "#objects")
        page.locator("input.name").first.fill(f"Town hall {time.time()}")
        return key("Enter", "Named")

    def with_selection(fragment: str, last: int, name: str, message: str) -> Callable[[], list[float]]:
        return lambda: select(fragment, 0 if name == "m" else 1, last) or key(name, message)

    largest = page.locator(".card .cover").first.get_attribute("href") or ""
    for title, correct in {
        "name": name,
        "pin": with_selection(largest, 1, "p", ".* now stands"),
        "detach 100 photos": with_selection(largest, 100, "d", "Detached"),
        "merge": with_selection("#objects", 1, "m", "Merged"),
        "undo": lambda: key("u", "Undone"),
    }.items():
        start, at_rest = time.perf_counter(), correct()
        meanwhile = correct()
        page.wait_for_selector("#progress span", state="detached", timeout=0)
        published = time.perf_counter() - start
        shown, saved = (f"{one:.2f} s (the next {other:.2f} s)" for one, other in zip(at_rest, meanwhile, strict=True))
        print(f"{title}: shown in {shown}, saved in {saved}; both published in {published:.1f} s")


def time_searches(page: Page, photos: list[Path]) -> None:
    times, answered = [], 0
    for photo in photos:
        page.evaluate("go", "#find")
        drop = partial(page.set_input_files, "input[type=file]", photo)
        times += seconds_until(page, drop, ["h1", "^(It shows|Its matches|No other)"])
        answered += page.locator(".card").count() > 0
        page.wait_for_selector(".larger.loaded")
    print(
        f"{len(photos)} dropped photos, {answered} with matches: median {statistics.median(times):.2f} s, "
        f"slowest {max(times):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=100_000, help="each takes 25 KB of temporary disk")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the simulated project between runs")
    parser.add_argument("--parts", nargs="*", choices=["search", "corrections"], default=["search", "corrections"])
    arguments = parser.parse_args()
    photos = real_photos([arguments.photos])
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        folder = arguments.keep or Path(scratch)
        if not (folder / "project").exists():
            folder.mkdir(exist_ok=True)
            simulate_project(folder, [photo for place, photo in enumerate(photos) if place % 8], arguments.images)
        publish_clusters(project := SimulatedProject(folder / "project"))
        with serving(project, 0) as address:
            project.find(photos[1])  # the server has done the same by the time that a person is ready
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            start = time.perf_counter()
            page.goto(address)
            page.wait_for_selector(".card")
            print(f"{page.text_content('h1')} open in {time.perf_counter() - start:.2f} s")
            if "corrections" in arguments.parts:
                time_corrections(page)
            if "search" in arguments.parts:
                time_searches(page, photos[::8])


if __name__ == "__main__":
    main()
