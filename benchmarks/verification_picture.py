"""Draws the manual's picture of two verifications: `python -m benchmarks.verification_picture FILE`."""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from matplotlib import pyplot
from PIL import Image

from benchmarks.harness import new_project
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.matching.verifier import Verifier
from lhmst_platform.settings.schema import WEAKEST_EVIDENCE, WEAKEST_INLIERS
from lhmst_platform.storage.ids import parse_id
from lhmst_platform.vision import alignment
from lhmst_platform.vision.odds import probability

_TILE = 64


def draw(axes: np.ndarray, verifier: Verifier, photos: dict[int, Path]) -> None:
    normalised, pictures = verifier.load(np.array(list(photos))), [np.asarray(Image.open(p)) for p in photos.values()]
    a, b = (alignment.Image(normalised[each], lambda each=each: verifier.thumbnail(each)) for each in photos)
    found = alignment.Aligner(verifier.vocabulary, WEAKEST_INLIERS, WEAKEST_EVIDENCE, lambda *_: None).align(a, b)
    homography, *points = found.geometry.in_pixels(a.features, b.features)
    rows, columns = np.indices(pictures[1].shape[:2]) // _TILE
    warped = cv2.warpPerspective(pictures[0], homography, b.features.size)
    pictures.append(np.where(((rows + columns) % 2 * warped.any(axis=2))[..., None], warped, pictures[1]))
    for panel, picture in zip(axes, pictures, strict=True):
        panel.imshow(picture)
        panel.set_axis_off()
    for panel, some in zip(axes, points, strict=False):
        panel.scatter(*some.T, 9, "lime", edgecolors="black", linewidths=0.4)
    axes[0].set_title(f"{found.cues.inliers} inliers")
    axes[1].set_title(f"agreement {found.cues.agreement:.2f}, conflict {found.cues.conflict:.2f}")
    axes[2].set_title(f"interleaved: one object, p = {probability(found.odds):.2f}")


def main() -> None:
    figure, axes = pyplot.subplots(2, 3, figsize=(10, 5.5), layout="constrained")
    with tempfile.TemporaryDirectory() as name:
        photos, project = Path(name, "photos"), new_project(Path(name, "project"))
        views = [*Scene(0).write(photos, [0, 3])]
        stamped = [path for scene in (8, 9) for path in Scene(scene).write(photos, [0], "caption_bar")]
        project.sync(photos)
        ids = {path: parse_id(image) for path, image in project.sql("SELECT path, image_id FROM files").rows}
        with project.open_run() as run:
            verifier = Verifier(run.directory, FeatureReader.open(run.store), load_vocabulary(run), [])
            for row, paths in zip(axes, (views, stamped), strict=True):
                draw(row, verifier, {ids[path.name]: path for path in paths})
    figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
