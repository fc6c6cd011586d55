import shutil
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlparse

import pytest

MARKUP = "<b>$script 'é\" 100% #1 寺😀.jpg"
NAME = "</script><b>Tower</b>"
TOWER, ARCH = ["t1.jpg", MARKUP, "caf\udce9.jpg", "night.jpg"], ["a1.jpg", "a2.jpg"]


def data_files(project):
    return {path: path.stat().st_mtime_ns for path in (project.directory / "gallery/data").iterdir()}


def test_a_batch_rewrites_only_what_it_changed(project):
    others = [[f"{thing}-1.jpg", f"{thing}-2.jpg"] for thing in range(5)]
    project.sync([ARCH, *others])
    before = data_files(project)
    project.sync([[*ARCH, "a3.jpg"], *others])
    after = data_files(project)
    # Six objects and three lists. The list of skipped files stays, like the five objects.
    assert len(before) == len(after) == 9
    assert len(before.items() & after.items()) == 6


def test_a_data_file_that_was_cut_short_is_written_again(project):
    project.sync([ARCH])
    whole = {path: path.read_bytes() for path in data_files(project)}
    for path in whole:
        path.write_bytes(b"rec")
    (project.directory / "gallery/index.html").unlink()
    project.sync([ARCH])
    assert {path: path.read_bytes() for path in data_files(project)} == whole


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser, project):
    """Opens the gallery from its file. The test fails on an error in the page, or a request for anything but a file."""
    problems = []
    with browser.new_context(offline=True) as context:

        def open_page(fragment="", width=1280):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            page.on("pageerror", problems.append)
            page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
            page.goto((project.directory / "gallery/index.html").as_uri() + fragment)
            page.wait_for_selector("h1")
            return page

        yield open_page
    assert problems == []


@pytest.fixture
def shown(project):
    project.add("alone.jpg")
    (project.root / "<b>empty.jpg").touch()
    project.sync([TOWER], weak=["night.jpg"])
    project.correct("name", "1", NAME)
    project.sync([TOWER, ARCH], weak=["night.jpg"], views=[TOWER[:2]])
    return project


def texts(page, selector):
    page.wait_for_selector(selector)
    return page.locator(selector).all_text_contents()


def linked_file(link):
    return Path(unquote_to_bytes(urlparse(link.get_attribute("href")).path).decode(errors="surrogateescape"))


@pytest.mark.slow
def test_from_the_objects_to_a_matched_pair(shown, visit):
    page = visit()
    assert texts(page, ".card b") == [NAME, "Object 2"]
    assert texts(page, ".badge") == ["appeared"]
    page.wait_for_function("[...document.images].every(image => image.naturalWidth === 320)")
    page.fill("input", "TOWER")
    assert texts(page, ".card b") == [NAME]
    page.click(".card")
    assert texts(page, "button.card b") == ["t1.jpg", MARKUP, "caf\\xe9.jpg", "night.jpg"]

    page.locator("button.card").nth(2).click()
    regions = [polygon.get_attribute("points") for polygon in page.locator("dialog polygon").all()]
    assert regions == ["140 120 340 120 340 220 140 220", "100 100 300 100 300 200 100 200"]
    assert [linked_file(link) for link in page.locator("figcaption a").all()] == [shown.root / p for p in TOWER[2:0:-1]]
    page.click("text=Close")

    page.click("text=1 view")
    page.click("a.card")
    assert set(texts(page, "button.card b")) == set(TOWER[:2])
    page.click("text=Tree")
    page.wait_for_selector(".tree")
    assert [page.locator(f".tree {part}").count() for part in ("button", "path", "path.weak")] == [4, 3, 1]


@pytest.mark.slow
def test_the_lists_of_changes_skipped_files_and_photos(shown, visit):
    page = visit("#changes")
    assert texts(page, "h1") == ["Batch 2"]
    assert texts(page, ".card b") == ["Object 2"]
    assert texts(page, "details td") == ["added", "a1.jpg", "added", "a2.jpg"]
    assert texts(visit("#skipped"), "td")[0] == "<b>empty.jpg"
    assert texts(visit("#photos/alone"), ".card b") == ["alone.jpg"]
    assert texts(visit("#object/9"), "h1") == ["No such object"]


@pytest.mark.slow
def test_no_page_is_wider_than_a_phone(shown, visit):
    for fragment in ("", "#object/1", "#object/1/tree", "#photos", "#changes", "#skipped"):
        assert visit(fragment, width=360).evaluate("document.documentElement.scrollWidth") == 360, fragment


@pytest.mark.slow
def test_long_lists_and_deep_trees_are_shown_a_part_at_a_time(project, visit):
    project.sync([[f"{number:03}.jpg" for number in range(200)]])
    page = visit("#object/1")
    assert page.locator(".card").count() == 120
    page.locator(".card").last.scroll_into_view_if_needed()
    page.wait_for_selector("text=199.jpg")
    page.click("text=Tree")
    page.click(".tree a")
    page.wait_for_selector(".tree [title='199.jpg']")
    assert page.locator(".tree button").count() == 51


@pytest.mark.slow
def test_an_empty_project_and_a_page_left_open_over_a_sync(project, visit):
    project.sync()
    assert [texts(visit(page), "h1") for page in ("", "#changes")] == [["No objects yet"], ["No batches yet"]]
    project.sync([ARCH])
    page = visit()
    project.sync([[*ARCH, "a3.jpg"]])
    page.click(".card")
    page.wait_for_selector("text=There are newer results")
    page.reload()
    assert len(texts(page, "button.card")) == 3
