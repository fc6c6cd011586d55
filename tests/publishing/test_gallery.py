import shlex
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote_to_bytes, urlparse

import pytest

from lhmst_platform import Project

MARKUP = "<b>$script 'é\" 100% #1 寺😀.jpg"
MINUS = "\N{MINUS SIGN}"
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
    written = [path.read_text() for path, _ in after.items() - before.items()]
    # The object, the list of photos, the batch, the list of batches, and the overview that names them.
    assert len(written) == 5
    assert len(after) == len(before) + 1


def test_a_data_file_that_was_cut_short_is_written_again(project):
    project.sync([ARCH])
    whole = {path: path.read_bytes() for path in data_files(project)}
    for path in whole:
        path.write_bytes(b"rec")
    (project.directory / "gallery/index.html").unlink()
    project.sync([ARCH])
    assert {path: path.read_bytes() for path in data_files(project)} == whole


def test_what_a_nas_adds_to_the_data_folder_is_left_alone(project):
    project.sync([ARCH])
    (litter := project.directory / "gallery/data/@eaDir").mkdir()
    project.sync([[*ARCH, "a3.jpg"]])
    assert litter.is_dir()
    assert project.sql("SELECT size FROM objects") == [(3,)]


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


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel")


@pytest.mark.slow
def test_from_the_objects_to_a_matched_pair(shown, visit):
    page = visit()
    assert texts(page, ".card b") == [NAME, "Object 2"]
    assert texts(page, ".badge") == ["appeared"]
    page.wait_for_function("[...document.images].every(image => image.naturalWidth === 320)")
    page.click(".card")
    page.wait_for_selector(".hero")
    assert texts(page, ".card b") == ["t1.jpg", MARKUP, "caf\\xe9.jpg", "night.jpg"]

    page.locator(".card").nth(2).click()
    assert "Strong match. 60 points line up, over at least 60% of each photo." in texts(page, "#viewer[open]")[0]
    regions = [polygon.get_attribute("points") for polygon in page.locator("#viewer polygon").all()]
    assert regions == ["140 120 340 120 340 220 140 220", "100 100 300 100 300 200 100 200"]
    assert [linked_file(link) for link in page.locator("figcaption a").all()] == [shown.root / p for p in TOWER[2:0:-1]]
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("text=Look-alike.")
    page.click("text=Close")

    page.click("text=1 view")
    page.click("[aria-label='View 1']")
    page.wait_for_selector("h2:text('View 1')")
    assert set(texts(page, ".card b")) == set(TOWER[:2])
    page.click("text=Tree")
    page.wait_for_selector(".tree")
    assert [page.locator(f".tree {part}").count() for part in ("img", "path", "path.weak")] == [4, 3, 1]


@pytest.mark.slow
def test_a_gallery_on_a_web_server_has_no_dead_link(shown, browser):
    handler = partial(SimpleHTTPRequestHandler, directory=shown.directory / "gallery")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_page() as page:
        Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/#photo/{shown.id('t1.jpg')}")
        assert "lhmst serve opens the original" in texts(page, "#viewer figcaption")[0]
        assert page.locator("[href^='file:'], [src^='file:']").count() == 0
        page.keyboard.press("p")
        assert shlex.split(texts(page, "#question code")[0])[-2:] == ["--project", str(shown.directory)]
        server.shutdown()


@pytest.mark.slow
def test_a_shown_command_changes_the_project_that_shows_it(shown, visit, tmp_path):
    shown.directory = Path(shutil.copytree(shown.directory, tmp_path / "it's a copy", symlinks=True))
    page = visit("#object/2")
    page.click("text=Name…")
    page.fill("#question input", "-Bob's $HOME")
    page.keyboard.press("Enter")
    name, serve = map(shlex.split, texts(page, "#question code"))
    assert name == ["lhmst", "name", "--project", str(shown.directory), "--", shown.id(ARCH[0]), "-Bob's $HOME"]
    assert serve == ["lhmst", "serve", "--project", str(shown.directory)]


@pytest.mark.slow
def test_batches_are_apart_from_corrections_and_old_objects_lead_on(project, visit):
    wall, gate = ["w1.jpg", "w2.jpg"], ["g1.jpg", "g2.jpg"]
    project.sync([[*ARCH, "a3.jpg"], wall, gate])
    ids = dict(project.sql("SELECT iconic_path, object_id FROM objects"))
    project.correct("name", "g1.jpg", "Gate")
    project.sync([[*ARCH, "a3.jpg"], wall, gate])
    project.remove(*gate)
    project.sync([[*ARCH, "a3.jpg", *wall, "a4.jpg"]])
    project.correct("detach", "a4.jpg")
    project.sync([[*ARCH, "a3.jpg", *wall, "a4.jpg"]])

    page = visit("#changes")
    events = dict(zip(texts(page, ".badge"), texts(page, ".card small"), strict=True))
    assert texts(page, "h1") == ["Batch 2"]
    assert events == {"grew": "+3", "merged": f"{MINUS}2 into Object 1", "vanished": f"{MINUS}2"}
    assert "Gate" in texts(page, ".card b")
    page.wait_for_function("[...document.images].every(image => image.naturalWidth === 320)")
    assert texts(page, "details td") == ["added", "a4.jpg", "removed", "g1.jpg", "removed", "g2.jpg"]
    page.click("text=Older")
    page.wait_for_selector("h1:text('Batch 1')")
    assert texts(page, ".badge") == ["appeared"] * 3
    page.click("text=Corrections")
    page.wait_for_selector("h1:has-text('correction')")
    assert (texts(page, ".badge"), texts(page, ".card small")) == (["shrank"], [f"{MINUS}1"])

    assert texts(visit(f"#object/{ids['w1.jpg']}"), "h1") == ["Object 1"]
    assert texts(visit(f"#object/{ids['g1.jpg']}"), "h1") == ["Gate is gone"]
    assert texts(visit("#object/9"), "h1") == ["No such object"]


@pytest.mark.slow
def test_search_finds_every_name_that_people_see_and_no_other(project, visit):
    project.add("Straße/Cafe\u0301 Łódź.jpg", like="a2.jpg")
    (project.root / "<b>cafés.jpg").touch()
    project.sync([ARCH])
    project.correct("name", 1, "Le Café")
    project.sync([ARCH])
    page = visit()

    def search(query):
        page.fill("#search", query)
        page.wait_for_selector(f"h1:has-text('{query}')")
        return page.locator(".card :is(b, input), td:first-child").all_text_contents()

    assert search("CAFE") == ["Le Café", "<b>cafés.jpg", "Cafe\u0301 Łódź.jpg"]
    assert search(project.id("a1.jpg")[:6]) == search("object 1") == []
    assert search("lodz strasse") == ["Cafe\u0301 Łódź.jpg"]
    page.click(".card")
    assert "It is in Le Café" in texts(page, "#viewer[open]")[0]
    page.keyboard.press("Escape")
    assert texts(page, "h1") == ["Le Café"]
    assert page.evaluate("document.activeElement.dataset.key") == project.id("a2.jpg")
    page.go_back()
    page.wait_for_selector("h1:has-text('lodz strasse')")
    assert page.input_value("#search") == "lodz strasse"


@pytest.mark.slow
def test_a_photo_in_no_object_says_what_lhmst_why_says(project, visit):
    project.add("alone.jpg")
    refused = [("alone.jpg", path, "too few inliers") for path in TOWER]
    project.sync([TOWER, ARCH], edges={("alone.jpg", "a2.jpg"): 0.9}, refused=refused)
    why = Project(project.directory).why("alone.jpg")
    page = visit("#photos/alone")
    assert texts(page, ".card b") == ["alone.jpg"]
    page.click(".card")
    assert f"In no object. {why.reason}" in texts(page, "#viewer[open]")[0]
    nearest = [link.get_attribute("aria-label") for link in page.locator(".candidate a.stage").all()]
    assert nearest == [candidate.path for candidate in why.candidates[:3]]
    assert page.locator(".candidate polygon").first.get_attribute("points") == "100 100 300 100 300 200 100 200"


@pytest.mark.slow
def test_no_page_is_wider_than_a_phone(shown, visit):
    page = visit(width=360)
    hides_something = """() => [document.documentElement, ...document.querySelectorAll("header, nav, dialog")]
        .some(node => node.scrollWidth > node.clientWidth)"""
    pages = ("objects", "object/1", "object/1/tree", f"object/1?photo={shown.id(MARKUP)}", "photos", "skipped")
    for fragment in (*pages, "review/members", "changes", "corrections", "duplicates", "leaks", "audit", "search?q=t"):
        page.evaluate("go", f"#{fragment}")
        assert not page.evaluate(hides_something), fragment


@pytest.mark.slow
def test_back_closes_a_dialog_and_then_finds_a_long_list_as_it_was_left(project, visit):
    project.sync([[f"{number:03}.jpg" for number in range(200)]])
    page = visit("#photos")
    assert page.locator(".card").count() == 120
    page.locator(".card").last.scroll_into_view_if_needed()
    page.locator("[aria-label='190.jpg']").focus()
    scroll = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    page.click("#viewer >> text=Close")
    assert focused(page) == "190.jpg"

    for opens, dialog in (("ArrowLeft Enter", "#viewer"), ("?", "#question")):
        for key in opens.split():
            page.keyboard.press(key)
        page.wait_for_selector(f"{dialog}[open]")
        page.go_back()
        page.wait_for_selector(dialog, state="hidden")
        assert (texts(page, "h1"), focused(page)) == (["Object 1"], "189.jpg")

    page.go_back()
    page.wait_for_selector("h1:text('200 photos')")
    assert (page.evaluate("scrollY"), focused(page)) == (scroll, "190.jpg")
    assert scroll > 3000

    page = visit("#object/1/tree")
    page.click(".tree .badge")
    page.wait_for_selector(".tree [title='199.jpg']")
    assert page.locator(".tree img").count() == 51


@pytest.mark.slow
def test_an_empty_project_and_a_page_left_open_over_a_sync(project, visit):
    project.sync()
    assert [texts(visit(page), "h1") for page in ("", "#changes")] == [["No objects yet"], ["No batches yet"]]
    project.sync([ARCH])
    page = visit()
    project.sync([[*ARCH, "a3.jpg"]])
    page.click(".card")  # whose data file is gone by now
    page.wait_for_selector("text=a3.jpg")
