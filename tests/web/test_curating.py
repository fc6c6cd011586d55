"""The pages for curators, beside what the library answers."""

import shutil

import pytest
from PIL import Image

pytestmark = pytest.mark.slow


def groups(site, fragment):
    site.visit(fragment)
    titles = "groups => groups.map(group => [...group.querySelectorAll('.cover')].map(cover => cover.title))"
    return site.page.locator(".group").evaluate_all(titles)


def test_duplicates_leaks_and_suspect_labels_over_two_roots(site, home):
    (home / "test").mkdir()
    shutil.copy(home / "photos/d0.jpg", home / "test/same.jpg")
    Image.open(home / "photos/a1.jpg").resize((400, 300)).save(home / "test/smaller.jpg")
    shutil.copy(home / "later/b3.jpg", home / "test/b0.jpg")
    site.project.sync([home / "photos", home / "test"])
    site.project.audit({"a0.jpg": "<b>arch", "a2.jpg": "wall", "a3.jpg": "wall", "a1.jpg": "wall"})
    site.page.reload()
    site.page.wait_for_selector(".card")

    assert sorted(groups(site, "#duplicates")) == [
        ["photos/a1.jpg", "test/smaller.jpg"],
        ["photos/d0.jpg", "test/same.jpg"],
    ]
    assert groups(site, "#leaks") == [
        ["test/same.jpg", "photos/d0.jpg"],
        ["test/smaller.jpg", "photos/a1.jpg"],
        ["test/b0.jpg", "photos/b0.jpg"],
    ]
    leaked = [leak.path for leak in site.project.leaks(home / "photos", home / "test").leaks]
    assert sorted(leaked) == ["b0.jpg", "same.jpg", "smaller.jpg"]
    ((suspect, example),) = groups(site, "#audit")
    assert (suspect, example[:8]) == ("photos/a0.jpg", "photos/a")
    assert site.page.text_content(".group h2") == "Labelled “<b>arch”, but likely “wall”"
