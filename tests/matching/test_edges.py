"""Which pairs become edges, from files to SQL."""

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.overlays import stamp
from benchmarks.side_by_side import labels_of, measure
from lhmst_platform import Project
from lhmst_platform.demo.overlays import OVERLAYS, overlaid
from lhmst_platform.demo.scenes import Scene

SIZE = (512, 384)
PAIRS = "FROM {} JOIN files a ON a.image_id = image_a JOIN files b ON b.image_id = image_b"


def synced(folder, pictures, settings=""):
    (folder / "photos").mkdir(parents=True)
    for name, picture in pictures.items():
        Image.fromarray(np.asarray(picture)).save(folder / "photos" / f"{name}.jpg", quality=90)
    (folder / "project").mkdir()
    (folder / "project" / "lhmst.toml").write_text(settings)
    project = Project(folder / "project")
    project.sync(folder / "photos")
    return project


def homographies(project):
    """By the two files' stems, in both directions."""
    found = {}
    for a, b, homography in project.sql(f"SELECT a.path, b.path, homography {PAIRS.format('edges')}").rows:
        matrix = np.reshape(homography, (3, 3))
        found[a[:-4], b[:-4]], found[b[:-4], a[:-4]] = matrix, np.linalg.inv(matrix)
    return found


def transfer_error(found, true, box):
    grid = np.stack(np.meshgrid(np.linspace(box[0], box[2], 20), np.linspace(box[1], box[3], 20)), axis=-1)
    return np.median(
        np.linalg.norm(cv2.perspectiveTransform(grid, found) - cv2.perspectiveTransform(grid, true), axis=2)
    )


def test_the_homography_is_in_full_size_pixels_whatever_the_rotation(tmp_path):
    picture = Scene(1, size=(1600, 1200)).view(0).pixels
    warps = {
        angle: np.vstack([cv2.getRotationMatrix2D((800, 600), angle, 0.7), [3e-5, 0, 1]]) for angle in (0, 40, 180)
    }
    views = {angle: cv2.warpPerspective(picture, warp, (1400, 1100)) for angle, warp in warps.items()}
    found = homographies(synced(tmp_path, {"original": picture} | views))
    for angle, warp in warps.items():
        assert transfer_error(found["original", str(angle)], warp, (400, 300, 1200, 900)) < 1


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_makes_no_edge_and_hides_none(tmp_path, overlay):
    def shot(scene, view):
        return overlaid(Image.fromarray(Scene(scene, size=SIZE).view(view).pixels), overlay)

    pictures = {"one": shot(0, 0), "again": shot(0, 1), "other": shot(1, 0), "third": shot(2, 0)}
    assert set(homographies(synced(tmp_path, pictures))) == {("one", "again"), ("again", "one")}


def test_it_is_the_filter_that_refuses_an_overlay_and_says_so(tmp_path):
    # On dim, soft photos the logos are most of the texture.
    dim = [Image.fromarray(cv2.GaussianBlur(Scene(n, size=SIZE).view(0).pixels // 2, (0, 0), 3)) for n in range(2)]
    pictures = {n: overlaid(picture, "tiled_logo") for n, picture in enumerate(dim)}
    refusals = "SELECT reason FROM refused_pairs WHERE reason LIKE 'overlay: %'"
    assert not synced(tmp_path / "without", pictures, "matching.edge_filters = []").sql(refusals).rows
    assert synced(tmp_path / "with", pictures).sql(refusals).rows


def test_an_overlay_with_more_inliers_than_the_scene_does_not_hide_it(tmp_path):
    def shot(view):
        return Scene(0, size=SIZE).view(view).pixels

    def faint(view):
        picture = shot(view)
        picture[:, :150], picture[:, -150:] = 128, 128
        picture[:120], picture[-120:] = 128, 128
        return overlaid(overlaid(Image.fromarray(picture), "frame"), "caption_bar")

    pictures = {"one": faint(0), "again": faint(1)}
    found, plain = (
        homographies(synced(tmp_path / name, these))["one", "again"]
        for name, these in (("overlaid", pictures), ("plain", {name: shot(view) for view, name in enumerate(pictures)}))
    )
    assert (
        transfer_error(found, plain, (200, 150, 320, 230)) < 2 < transfer_error(found, np.eye(3), (200, 150, 320, 230))
    )


def test_duplicates_crops_and_a_fixed_camera_still_match(tmp_path):
    picture = Scene(3, size=SIZE).view(0).pixels
    later = (picture * 0.6).astype(np.uint8)
    later[120:380, 180:330] = Scene(4, size=SIZE).view(0).pixels[100:360, 200:350]  # somebody walks past
    pictures = {"shot": picture, "later": later, "crop": picture[60:300, 90:420], "half": picture[::2, ::2]}
    assert {("shot", name) for name in ("later", "crop", "half")} <= set(homographies(synced(tmp_path, pictures)))


def test_a_repeated_texture_makes_no_edge(tmp_path):
    def behind_fence(scene):
        picture = Scene(scene, size=SIZE).view(0).pixels.copy()
        y, x = np.indices((200, 400)) * (1 + scene / 10)
        picture[90:290, 50:450] = 255 * ((x % 24 < 12) ^ (y % 24 < 12))[..., None]
        return picture

    assert not homographies(synced(tmp_path, {scene: behind_fence(scene) for scene in range(3)}))


@pytest.mark.slow
def test_two_bursts_of_near_copies_join_each_other_and_the_other_views(tmp_path):
    scene, rng = Scene(5, size=(320, 240)), np.random.default_rng(0)
    pictures = {f"view{view}": scene.view(view).pixels for view in range(4)}
    for view in range(2):
        for frame in range(100):
            shaken = np.roll(pictures[f"view{view}"], rng.integers(-2, 3, 2), (0, 1)) + rng.normal(0, 2, (240, 320, 1))
            pictures[f"burst{view}-{frame}"] = shaken.clip(0, 255).astype(np.uint8)
    project = synced(tmp_path, pictures)
    assert project.sql("SELECT size FROM clusters WHERE clusterer = 'objects'").rows == [(204,)]
    assert project.sql("SELECT count(DISTINCT tree_id) FROM forest").rows == [(1,)]


@pytest.mark.parametrize("scene", ["boat", "graf", "leuven", "wall"])
def test_real_homographies_are_recovered(test_data, tmp_path, scene):
    folder, project = test_data / "photos" / "homographies" / scene, Project(tmp_path / "project")
    project.sync(folder)
    found = homographies(project)
    for view in (2, 3):
        box = f"SELECT if(a.path = 'img1.jpg', box_a, box_b) {PAIRS.format('edges')}"
        ((inlier_box,),) = project.sql(f"{box} WHERE list_sort([a.path, b.path]) = ['img1.jpg', 'img{view}.jpg']").rows
        assert transfer_error(found["img1", f"img{view}"], np.loadtxt(folder / f"H1to{view}p.txt"), inlier_box) < 3


@pytest.mark.slow
@pytest.mark.parametrize(("name", "overlay", "f1"), [("objects", "date_stamp", 0.93)])
def test_objects_are_found_when_every_real_photo_has_the_same_overlay(test_data, tmp_path, name, overlay, f1):
    folder = test_data / "photos" / name
    labels = labels_of(folder / "photos", folder / "labels.csv")
    photos = stamp(folder / "photos", list(labels), overlay, 1.0, tmp_path / "photos")
    (result,) = measure("lhmst", photos, labels, tmp_path / "work")
    assert result.scores.f1 > f1
    assert result.false_edges < result.true_edges / 100


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_a_turned_or_mirrored_view_matches_nearly_as_well_as_an_upright_one(tmp_path, turn):
    first, second = (Image.fromarray(Scene(2, size=SIZE).view(view).pixels) for view in (0, 1))
    project = synced(tmp_path, {"first": first, "upright": second, "turned": second.transpose(turn)})
    rows = project.sql(f"SELECT list_sort([a.path, b.path]), inliers {PAIRS.format('edges')}").rows
    inliers = {tuple(paths): count for paths, count in rows}
    assert inliers["first.jpg", "turned.jpg"] > 0.7 * inliers["first.jpg", "upright.jpg"]

    places = np.arange(SIZE[0] * SIZE[1], dtype=np.int32).reshape(SIZE[::-1])
    moved = np.asarray(Image.fromarray(places).transpose(turn))
    for x, y in ((100, 50), (400, 300)):
        found = cv2.perspectiveTransform(np.array([[[x, y]]], float), homographies(project)["upright", "turned"])
        assert found[0, 0] == pytest.approx(np.argwhere(moved == places[y, x])[0, ::-1], abs=1.5)


@pytest.mark.parametrize(("black", "white"), [(0, 30), (190, 220)])
def test_dark_and_hazy_views_keep_most_of_their_inliers(tmp_path, black, white):
    def inliers(name, low, high):
        views = {view: low + Scene(2, size=SIZE).view(view).pixels / 255 * (high - low) for view in (0, 1)}
        project = synced(tmp_path / name, {view: pixels.round().astype(np.uint8) for view, pixels in views.items()})
        return project.sql("SELECT inliers FROM edges").rows[0][0]

    assert inliers("faint", black, white) > 0.6 * inliers("clear", 0, 255)
