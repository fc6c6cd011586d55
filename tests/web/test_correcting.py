"""Corrections in a real browser, on a project that the real pipeline keeps."""

import shutil

import duckdb
import pytest

from lhmst_platform.publishing.gallery.files import swap_page, write_data

pytestmark = pytest.mark.slow

NAME = """</script><img src=x onerror="fail()"> L'Été & "寺" \\"""
A, B, C = "a0 a1 a2 a3", "b0 b1 b2", "c0 c1"


def names(objects):
    return {photos: name for photos, (name, _) in objects.items()}


def rename_with_the_mouse(site):
    site.visit("#objects")
    site.card("Object 2").locator("input").fill(NAME)
    site.page.click("h1")
    site.said("Named it")


def name_a_lone_photo(site):
    site.visit("#photos/alone")
    site.card("d0.jpg").click()
    site.page.click("#viewer >> text=Name…")
    site.page.fill("#question input", "'; DROP TABLE files; --")
    site.press("Enter")
    site.said("DROP TABLE")


def merge_with_the_keyboard(site):
    site.visit("#objects")
    site.press("ArrowRight", "ArrowRight", "Space", "ArrowRight", "Space", "m")
    site.said("Merged 2 objects")


def add_a_lone_photo_to_a_chosen_object(site):
    site.visit("#photos/alone")
    site.select("d0.jpg")
    site.page.click("text=Add to…")
    site.page.fill("#question input", "object 3")
    site.press("Enter")
    site.said("Moved d0.jpg to Object 3")


def detach_in_the_viewer(site):
    site.visit("#object/1")
    site.card("a3.jpg").click()
    site.page.wait_for_selector("#viewer[open]")
    site.press("Delete")
    site.said("Detached a3.jpg")


def split_off_a_range(site):
    site.visit("#photos")
    site.select("a2.jpg")
    site.card("a3.jpg").click(modifiers=["Shift"])
    site.page.click("text=Split off")
    site.said("Moved 2 photos to a new object")


def move_to_another_object(site):
    site.visit("#object/1")
    site.select("a0.jpg")
    site.press("t")
    site.page.click("#question [aria-label='Object 2']")
    site.said("Moved a0.jpg to Object 2")


def pin_the_last_photo(site):
    site.visit("#object/1")
    site.page.locator("main .card .cover").last.focus()
    photo = site.page.evaluate("document.activeElement.ariaLabel")
    site.press("p")
    site.said("now stands for")
    return photo.removesuffix(".jpg")


@pytest.mark.parametrize(
    ("correct", "expected"),
    [
        (rename_with_the_mouse, {A: None, B: NAME, C: None}),
        (name_a_lone_photo, {A: None, B: None, C: None, "d0": "'; DROP TABLE files; --"}),
        (merge_with_the_keyboard, {A: None, f"{B} {C}": None}),
        (add_a_lone_photo_to_a_chosen_object, {A: None, B: None, f"{C} d0": None}),
        (detach_in_the_viewer, {"a0 a1 a2": None, B: None, C: None}),
        (split_off_a_range, {"a0 a1": None, "a2 a3": None, B: None, C: None}),
        (move_to_another_object, {"a1 a2 a3": None, f"a0 {B}": None, C: None}),
        (pin_the_last_photo, {A: None, B: None, C: None}),
    ],
    ids=lambda case: getattr(case, "__name__", ""),
)
def test_a_correction_and_its_undo_show_during_a_sync_and_are_published_after_it(site, correct, expected):
    before = site.published()
    assert site.shown() == before
    with site.project.open_run():
        pinned = correct(site)
        previewed = site.shown()
        assert site.published() == before
    site.settle()
    after = site.published()
    assert names(previewed) == names(after) == expected
    assert site.shown() == after != before
    assert not pinned or previewed[A] == after[A] == (None, pinned)

    with site.project.open_run():
        site.press("Control+z")
        site.said("Undone")
        assert site.shown() == before
    site.settle()
    assert site.shown() == site.published() == before
    assert site.project.corrections() == []


def test_corrections_outlast_a_restart_before_they_are_published_and_then_a_sync(site):
    with site.project.open_run():
        for correct in (rename_with_the_mouse, merge_with_the_keyboard, name_a_lone_photo, detach_in_the_viewer):
            correct(site)
        pinned = pin_the_last_photo(site)
        site.page.wait_for_selector("text=Saved 5 corrections. The results follow when the running sync has ended.")
        previewed = site.shown()
        site.page.reload()
        assert site.shown() == previewed
        site.stop()
        site.page.wait_for_selector("text=lhmst serve does not answer")
    assert names(site.published()) == {A: None, B: None, C: None}

    site.start()
    site.page.wait_for_selector("#progress span", state="detached")
    assert names(site.shown()) == names(site.published()) == names(previewed)

    site.visit("#photos")
    site.sync_later_photos()
    site.page.wait_for_selector("h1:text('14 photos')")
    shown = site.shown()
    assert names(shown) == {"a0 a1 a2 a4": None, f"{B} b3 {C} c2": NAME, "d0 d1": "'; DROP TABLE files; --"}
    assert shown["a0 a1 a2 a4"][1] == pinned

    site.visit("#corrections")
    site.page.locator(".row", has_text="Detached 1 photo").get_by_text("Undo").click()
    site.said("Undone")
    site.settle()
    assert f"{A} a4" in site.shown()


def test_a_contradiction_changes_nothing_until_it_is_overruled(site):
    detach_in_the_viewer(site)
    site.settle()
    site.page.wait_for_selector("#viewer >> text=A correction took it out of its object.")
    site.page.locator(".candidate", has_text="Object 1").first.get_by_text("Same object").click()
    site.said("contradicts a correction")
    assert [listed.kind for listed in site.project.corrections()] == ["detach"]
    site.page.click("text=Overrule it")
    site.said("Merged")
    site.press("u")
    site.said("Undone")
    assert len(site.project.corrections()) == 1
    site.press("r")
    site.page.wait_for_selector("#message >> text=/^Merged/")
    site.settle()
    assert A in site.published()


def test_a_correction_from_a_page_that_has_not_seen_the_newest_results_yet(site):
    site.page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")  # so it does not look for them
    site.select("Object 2", "Object 3")
    site.sync_later_photos()
    site.press("m")
    site.said("Merged")
    assert f"{B} b3 {C} c2" in site.shown()


def test_a_failed_publication_is_shown_and_can_be_tried_again(site):
    settings = site.project.directory / "lhmst.toml"
    whole = settings.read_text()
    settings.write_text("no TOML")
    rename_with_the_mouse(site)
    site.page.locator("#progress", has_text="lhmst.toml").wait_for()
    settings.write_text(whole)
    site.page.click("text=Try again")
    site.settle()
    assert names(site.published())[B] == NAME


def ask_about(project, tmp_path, merges, doubtful):
    """Show the gallery as if the clusterer had these doubts."""
    ids = {photo: ends for photo, *ends in project.sql("SELECT left(path, 2), image_id, object_id FROM photos").rows}
    with duckdb.connect(shutil.copy(project.results, tmp_path)) as db:
        db.execute("DELETE FROM merge_candidates; UPDATE cluster_members SET confidence = 1")
        for rank, (a, b) in enumerate(merges, start=1):
            row = [rank, ids[a][0], ids[b][0], ids[a][1], ids[b][1], 0.8 / rank]
            db.execute("INSERT INTO merge_candidates VALUES (?, ?, ?, ?, ?, ?)", row)
        for place, photo in enumerate(doubtful):
            db.execute("UPDATE cluster_members SET confidence = ? WHERE image_id = ?", [place / 2, ids[photo][0]])
        swap_page(project.directory, write_data(project.directory, db))


def test_the_review_queue_takes_one_key_for_each_answer(site, tmp_path):
    leaves = """SELECT left(min(path), 2) FROM files JOIN object_members USING (image_id)
        WHERE path < 'c' AND image_id NOT IN (SELECT parent_id FROM object_members WHERE parent_id IS NOT NULL)
        GROUP BY object_id ORDER BY 1"""
    (wrong,), (right,) = site.project.sql(leaves).rows
    merges = [("b0", "c0"), ("b1", "c1"), ("a0", "d0"), ("c0", "d0")]
    ask_about(site.project, tmp_path, merges, [wrong, right])

    def answer(a, b, key):
        site.page.wait_for_selector(f"figure:first-child:has-text('{a}.jpg') + figure:has-text('{b}.jpg')")
        site.press(key)

    with site.project.open_run():
        site.page.reload()
        site.page.click("text=Review")
        site.page.wait_for_selector("text=The chance that they do is about 80%.")
        answer("b0", "c0", "y")  # which settles the next question too
        answer("a0", "d0", "y")
        answer("c0", "d0", "u")
        answer("a0", "d0", "n")
        answer("c0", "d0", "s")
        site.page.wait_for_selector("text=Show the 1 skipped")
        site.page.click("text=Doubtful (2)")
        answer(wrong, "", "n")
        answer(right, "", "y")
        site.page.wait_for_selector("text=Doubtful (0)")
    site.settle()
    assert [listed.kind for listed in site.project.corrections()] == ["merge", "separate", "detach", "merge"]
    assert set(site.published()) == {" ".join(photo for photo in A.split() if photo != wrong), f"{B} {C}"}
