"""DINOv2-small at 224 × 224 on PyTorch, followed by scikit-learn's HDBSCAN on the unit vectors."""

import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.cluster import HDBSCAN
from transformers import AutoModel

from benchmarks.peers.outcome import Outcome

BATCH = 16
SMALLEST_CLUSTERS = (2, 5)
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def group_photos(photos: Path, workspace: Path) -> dict[str, Outcome]:
    """The time is that of embedding alone: loading the model and clustering are left out."""
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    paths = sorted(path for path in photos.rglob("*") if path.suffix.lower() in Image.registered_extensions())
    started = time.perf_counter()
    vectors = embed(model, paths)
    seconds = time.perf_counter() - started
    np.save(workspace / "vectors.npy", vectors)

    outcomes = {}
    for smallest in SMALLEST_CLUSTERS:
        found = zip(paths, HDBSCAN(min_cluster_size=smallest, copy=True).fit_predict(vectors), strict=True)
        groups = {path.relative_to(photos).as_posix(): int(group) for path, group in found if group >= 0}
        outcomes[f"DINOv2, clusters of {smallest}+"] = Outcome(seconds, groups, [])
    return outcomes


def embed(model: torch.nn.Module, paths: list[Path]) -> np.ndarray:
    with torch.inference_mode():
        batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
        tokens = [
            model(torch.from_numpy(np.stack([_pixels(path) for path in batch]))).pooler_output for batch in batches
        ]
    return torch.nn.functional.normalize(torch.cat(tokens).float()).numpy()


def _pixels(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        picture = ImageOps.exif_transpose(image).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    return ((np.asarray(picture, np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)
