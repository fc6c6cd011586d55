"""Learning a vocabulary, from a project's own images or from any folder of photos."""

import hashlib
import io
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lhmst_platform.collection.files import image_files
from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.collection.roots import FileRef
from lhmst_platform.errors import InputError
from lhmst_platform.execution.run import Run
from lhmst_platform.features.extraction import DECODED_SIDE
from lhmst_platform.features.project_vocabulary import OWN_FOLDER
from lhmst_platform.iqmeans.grid import train_grid
from lhmst_platform.settings.schema import GRID_SIDES, FeatureSettings
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.vision.decoder_protocol import UnavailableError, UndecodableError
from lhmst_platform.vision.features import DIMENSIONS, SIFT_DIMENSIONS
from lhmst_platform.vision.local_features import root_sift
from lhmst_platform.vision.vocabulary import reduce

_MOST_IMAGES = 300  # more of either cost time, and fit the collection a little better
_MOST_DESCRIPTORS = 150_000
_DESCRIPTORS_A_WORD = 40  # a finer grid than the sample fills this well is not trained
_WHITENING = 0.25  # the power of the variances. Half-way whitening retrieves better than none or all of it.


def train_vocabulary(run: Run) -> str:
    """Learn from a sample of the collection. Gives the name that adopts the result as `features.vocabulary`."""
    files = image_files(run.store)
    if not files:
        raise InputError("This project has no photos to learn from. Run `lhmst sync PHOTOS` first.")
    # Ids are hashes, so the smallest are a random sample.
    paths = [copies[0] for _, copies in sorted(files.items())[:_MOST_IMAGES]]
    samples = []
    with run.progress("Sampling features", len(paths)) as advance:
        for sample in run.map(partial(_descriptors, run.settings.features), paths):
            samples.append(sample)
            advance(1)
    content = _learn(samples)
    name = f"own-{hashlib.sha256(content).hexdigest()[:10]}"
    (run.directory / OWN_FOLDER).mkdir(exist_ok=True)
    write_atomically(run.directory / OWN_FOLDER / f"{name}.npz", content)
    return name


def make_vocabulary(photos_dir: Path, out_file: Path) -> None:
    """Learn from the photos directly inside a folder. This is how the built-in vocabulary is made."""
    if not photos_dir.is_dir():
        raise InputError(f"{photos_dir} is not a folder.")
    paths = [FileRef(str(photos_dir), os.fsencode(path.name)) for path in sorted(photos_dir.iterdir())[:_MOST_IMAGES]]
    write_atomically(out_file, _learn(map(partial(_descriptors, FeatureSettings()), paths)))


def _descriptors(settings: FeatureSettings, file: FileRef) -> np.ndarray:
    """Mirrored and transposed copies make a few photos go further."""
    try:
        grey = decode(*file, None, DECODED_SIDE, settings.max_megapixels).pixels
    except (UnavailableError, UndecodableError):
        return np.empty((0, SIFT_DIMENSIONS), np.float32)
    copies = grey, cv2.flip(grey, 1), cv2.transpose(grey)
    return np.concatenate([root_sift(copy, settings.max_features).descriptors for copy in copies], dtype=np.float16)


def _learn(samples: Iterable[np.ndarray]) -> bytes:
    rng = np.random.default_rng(0)
    descriptors = np.concatenate([np.empty((0, SIFT_DIMENSIONS), np.float16), *samples])
    sides = [side for side in GRID_SIDES if side * _DESCRIPTORS_A_WORD <= len(descriptors)]
    if not sides:
        raise InputError(f"These photos have only {len(descriptors)} features, too few to learn a vocabulary from.")
    descriptors = descriptors[rng.permutation(len(descriptors))[:_MOST_DESCRIPTORS]].astype(np.float32)

    variances, axes = np.linalg.eigh(np.cov(descriptors.T))
    whitening = axes[:, -DIMENSIONS:] * variances[-DIMENSIONS:].clip(min=1e-9) ** -_WHITENING
    rotation = np.linalg.qr(rng.normal(size=(DIMENSIONS, DIMENSIONS)))[0]  # evens out the coordinates
    mean, projection = descriptors.mean(axis=0), (whitening @ rotation).astype(np.float32)
    vectors = reduce(descriptors, mean, projection)
    grids = [train_grid(vectors, side, DIMENSIONS, rng) for side in sides]

    file = io.BytesIO()
    words: dict[str, Any] = {f"words_{grid.side}": grid.words.astype(np.float16) for grid in grids}
    np.savez(
        file, mean=mean, projection=projection, grid_mean=grids[0].mean, grid_projection=grids[0].projection, **words
    )
    return file.getvalue()
