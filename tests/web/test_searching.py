"""Searching with a photo, in a real browser."""

import io

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.slow

DROP = """([bytes, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector("main").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def drag(page, frame, box, size):
    bounds = page.locator(frame).first.bounding_box()
    corners = [bounds["x"], bounds["y"]] + np.reshape(box, (2, 2)) / size * [bounds["width"], bounds["height"]]
    page.mouse.move(*corners[0])
    page.mouse.down()
    page.mouse.move(*corners[1])
    page.mouse.up()


def test_a_dropped_photo_and_a_box_on_it_find_their_objects(site, home):
    site.page.evaluate(DROP, [list((home / "later/b3.jpg").read_bytes()), "<b>new.jpg"])
    site.page.wait_for_selector("h1:has-text('It shows Object 2')")
    assert sorted(site.page.locator(".card b").all_text_contents()) == ["b0.jpg", "b1.jpg", "b2.jpg"]

    # Side by side, in a format that the browser cannot show.
    both = np.hstack([Image.open(home / f"later/{name}.jpg") for name in ("a4", "c2")])
    Image.fromarray(both).save(home / "both.tiff")
    site.page.set_input_files("input[type=file]", home / "both.tiff")
    site.page.wait_for_selector("figure:has-text('both.tiff') .larger.loaded")
    drag(site.page, ".boxes", [520, 2, 1020, 380], (1024, 384))
    site.page.wait_for_selector("text=where the detail lies")
    assert sorted(site.page.locator(".card b").all_text_contents()) == ["c0.jpg", "c1.jpg"]

    site.page.evaluate(DROP, [list(b"some text"), "notes.jpg"])
    site.page.wait_for_selector("h1:text('This cannot be searched')")
    assert "not in an image format" in site.page.text_content(".heading p")


def test_a_box_on_a_photo_of_the_collection_is_outlined_where_its_edge_puts_it(site):
    edge = """SELECT a.path, b.path, homography FROM edges JOIN files a ON a.image_id = image_a
        JOIN files b ON b.image_id = image_b ORDER BY inliers DESC LIMIT 1"""
    ((a, b, homography),) = site.project.sql(edge).rows
    site.visit("#photos")
    site.card(a).click()
    with site.page.expect_popup() as opened:
        site.page.locator("#viewer >> text=Original").first.click()
    assert Image.open(io.BytesIO(site.page.request.get(opened.value.url).body())).size == (512, 384)

    drag(site.page, "#viewer .boxes", [130, 90, 380, 290], (512, 384))
    outline = np.array(site.card(b).locator("polygon").get_attribute("points").split(), float).reshape(4, 2)
    mapped = np.column_stack([outline, np.ones(4)]) @ np.linalg.inv(np.reshape(homography, (3, 3))).T
    corners = mapped[:, :2] / mapped[:, 2:]
    assert (corners >= [125, 85]).all() and (corners <= [385, 295]).all()
    assert (np.ptp(corners, axis=0) > [125, 100]).all()
    assert site.card(a).count() == 0
