import re
import shutil
from contextlib import ExitStack

import pytest

from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.web.server import serving
from tests.end_to_end.support import copy_of


@pytest.fixture(scope="session")
def synced(tmp_path_factory):
    """photos/ holds a0 to a3, b0 to b2 and c0 to c1, three objects, and the lone d0. later/ has one more of each."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "later").mkdir()
    views = iter(write_collection(folder / "photos", scenes=4, views=5, size=(512, 384)))
    for scene, count in zip("abcd", (4, 3, 2, 1), strict=True):
        for view, path in zip(range(5), views, strict=False):
            if view <= count:
                path.rename(folder / ("photos" if view < count else "later") / f"{scene}{view}.jpg")
            else:
                path.unlink()
    Project(folder / "project").sync(folder / "photos")
    return folder


@pytest.fixture
def home(synced, tmp_path):
    return copy_of(synced, tmp_path / "home")


@pytest.fixture
def project(home):
    return Project(home / "project")


class Site:
    """A served project, and a browser's tab on it."""

    def __init__(self, project, page):
        self.project, self.page, self.port = project, page, 0
        self._serving = ExitStack()

    def start(self):
        self.address = self._serving.enter_context(serving(self.project, self.port))
        self.port = int(self.address.rpartition(":")[2])

    def stop(self):
        self._serving.close()

    def visit(self, fragment):
        self.page.evaluate("go", fragment)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def card(self, title):
        return self.page.locator("main .card", has=self.page.get_by_label(title, exact=True))

    def select(self, *titles):
        for title in titles:
            self.card(title).get_by_role("checkbox").click()

    def said(self, text):
        self.page.locator("#message", has_text=text).wait_for()

    def settle(self):
        """Until the page shows published results, and no preview."""
        self.page.locator("#progress", has_text=re.compile("Saving|Saved")).wait_for(state="detached")

    def shown(self):
        """{the photos of each object: (its name, its iconic image)}, as the pages have them."""
        self.visit("#objects")
        cards = "cards => cards.map(card => [card.querySelector('a').hash, card.querySelector('small').textContent])"
        objects = {}
        for fragment, size in self.page.locator("main .card").evaluate_all(cards):
            self.visit(fragment)
            photos = self.page.locator("main .card b").all_text_contents()
            assert int(size.split()[0]) == len(photos)
            objects[_joined(photos)] = self.page.input_value("h1 input") or None, photos[0].removesuffix(".jpg")
        return objects

    def published(self):
        """The same from the database."""
        query = """SELECT list(path), name, min(path) FILTER (is_iconic) FROM photos
            WHERE object_id IS NOT NULL GROUP BY object_id, name"""
        rows = self.project.sql(query).rows
        return {_joined(photos): (name, iconic.removesuffix(".jpg")) for photos, name, iconic in rows}

    def sync_later_photos(self):
        home = self.project.directory.parent
        shutil.copytree(home / "later", home / "photos", dirs_exist_ok=True)
        Project(self.project.directory).sync()


def _joined(paths):
    return " ".join(sorted(path.removesuffix(".jpg") for path in paths))


@pytest.fixture
def site(browser, project):
    """The test fails on an error in the page, or on a request to anywhere else."""
    problems = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        site = Site(project, page := context.new_page())
        page.on("pageerror", problems.append)
        page.on("request", lambda request: site.address in request.url or problems.append(request.url))
        site.start()
        try:
            page.goto(site.address)
            page.wait_for_selector(".card")
            yield site
        finally:
            site.stop()
    assert problems == []
