"""The collection of `lhmst demo`: two walks through a town of murals."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lhmst_platform.demo.scenes import Scene

# For each walk, the views that were taken of each scene. The second returns to some murals and finds two more.
_WALKS = {
    "first-walk": {0: range(10), 1: range(8), 2: range(6), 3: range(5), 4: range(4), 5: range(3)},
    "second-walk": {0: range(10, 14), 1: range(8, 11), 3: range(5, 7), 6: range(4), 7: range(3)},
}

# Each walk also has single photos of other murals. They share a watermark, which must not make them an object.
_WATERMARKED = {"first-walk": ("caption_bar", range(8, 11)), "second-walk": ("tiled_logo", range(11, 14))}


def write_demo(photos: Path) -> Iterator[dict[Path, str]]:
    """Each step adds one batch to the folder `photos`, and yields the labels of all its files so far."""
    scene = cache(Scene)
    labels: dict[Path, str] = {}
    for walk, visits in _WALKS.items():
        for number, views in visits.items():
            labels |= scene(number).write(photos / walk, views)
        overlay, numbers = _WATERMARKED[walk]
        for number in numbers:
            labels |= dict.fromkeys(scene(number).write(photos / walk, [0], overlay), "")
        yield dict(labels)
