"""The objects clusterer behind the real matcher."""

import random
import string

import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from lhmst_platform import Project
from lhmst_platform.demo.scenes import Scene

SIZE = (480, 360)


def shot(scene, view=0, size=SIZE):
    return Image.fromarray(Scene(scene, size=size).view(view).pixels)


def synced(folder, pictures):
    (folder / "photos").mkdir()
    for name, picture in pictures.items():
        picture.save(folder / "photos" / f"{name}.jpg", quality=90)
    project = Project(folder / "project")
    project.sync(folder / "photos")
    return project


def objects(project):
    groups = "SELECT list(path[:-5] ORDER BY path) FROM photos WHERE object_id IS NOT NULL GROUP BY object_id"
    return sorted(names for (names,) in project.sql(groups).rows)


def relations(project):
    return project.sql("SELECT DISTINCT path, relation FROM related_objects JOIN files USING (image_id)").rows


@pytest.mark.parametrize("views", [2, 5])
def test_a_photo_of_two_scenes_joins_one_and_is_related_to_the_other(tmp_path, views):
    pictures = {f"{'ab'[scene]}{view}": shot(scene, view) for scene in range(2) for view in range(views)}
    pictures["both"] = Image.new("RGB", (960, 360))
    for side in range(2):
        pictures["both"].paste(shot(side, views), (480 * side, 0))
    project = synced(tmp_path, pictures)
    found = objects(project)
    assert [{name[0] for name in names if name != "both"} for names in found] == [{"a"}, {"b"}]
    assert sum(map(len, found)) == len(pictures)
    assert ("both.jpg", "second object") in relations(project)


def test_things_before_one_backdrop_are_different_objects_with_a_shared_background(tmp_path):
    pictures = {}
    for thing in range(3):
        for view in range(2):
            pictures[f"{thing}-{view}"] = shot(9, size=(800, 600))
            pictures[f"{thing}-{view}"].paste(shot(thing, view, (400, 300)), (200, 150))
    project = synced(tmp_path, pictures)
    assert objects(project) == [[f"{thing}-0", f"{thing}-1"] for thing in range(3)]
    assert set(relations(project)) == {(f"{name}.jpg", "shared background") for name in pictures}


@pytest.mark.parametrize(("canvas", "colour"), [((1600, 900), "black"), ((900, 700), "white"), ((480, 1000), "black")])
def test_plain_padding_joins_nothing_and_hides_nothing(tmp_path, canvas, colour):
    def padded(picture):
        return ImageOps.expand(picture, ((canvas[0] - SIZE[0]) // 2, (canvas[1] - SIZE[1]) // 2), colour)

    pictures = {str(scene): padded(shot(scene)) for scene in range(5)} | {"again": padded(shot(0, 1))}
    assert objects(synced(tmp_path, pictures)) == [["0", "again"]]


def test_pages_in_one_typeface_are_different_things_and_a_photo_of_one_joins_it(tmp_path):
    rng, font, pictures = random.Random(0), ImageFont.load_default(26), {}
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(300)]
    for page in range(6):
        pictures[str(page)] = Image.new("RGB", (600, 800), "white")
        lines = "\n".join(" ".join(rng.choices(words, k=rng.randint(3, 6))) for _ in range(18))
        ImageDraw.Draw(pictures[str(page)]).multiline_text((50, 50), lines, "black", font, spacing=12)
    pictures["photo"] = pictures["0"].rotate(7, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")
    assert objects(synced(tmp_path, pictures)) == [["0", "photo"]]


def test_the_iconic_image_is_the_larger_copy(tmp_path):
    large = {f"{scene}-large": shot(scene, size=(800, 600)) for scene in range(4)}
    project = synced(tmp_path, large | {f"{name}-not": picture.resize((280, 210)) for name, picture in large.items()})
    assert sorted(project.sql("SELECT iconic_path[:-5] FROM objects").rows) == [(name,) for name in large]


def test_a_merge_that_lacks_support_is_offered(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "lhmst.toml").write_text("options.objects.min_support = 1000")
    project = synced(tmp_path, {"one": shot(0), "again": shot(0, 1).crop((90, 60, 390, 300)), "other": shot(1)})
    offers = "SELECT rank, path, probability > 0.9 FROM merge_candidates JOIN files ON image_id IN (image_a, image_b)"
    assert objects(project) == []
    assert sorted(project.sql(offers).rows) == [(1, "again.jpg", True), (1, "one.jpg", True)]
