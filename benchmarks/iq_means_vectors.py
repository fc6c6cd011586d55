"""The vectors of the IQ-means benchmarks: real RootSIFT and DINOv2, a simulated stream, and Gaussian mixtures."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import real_photos
from lhmst_platform.numerics.threads import usable_cores

_ROWS_A_CHUNK = 250_000
_BYTES_A_UNIT = 512  # RootSIFT coordinates stay under a half
_NOISE = 0.3
_LARGEST_TO_SMALLEST = 30
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def cached_path(cache: Path, kind: str, photos: Path) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    return cache / f"{kind}-{hashlib.sha256(bytes(photos.resolve())).hexdigest()[:10]}.npy"


def dinov2_tokens(photos: Path, cache: Path) -> np.ndarray:
    """float16 [photos, 257, 1152]: the class token and 256 patches at 224 px, from DINOv2-small's last three layers.

    The last layer comes first, so the first 384 columns are the model's own output.
    """
    if not (path := cached_path(cache, "dinov2", photos)).exists():
        import torch
        from transformers import AutoModel

        model, tokens = AutoModel.from_pretrained("facebook/dinov2-small").eval(), []
        for photo in real_photos([photos]):
            with Image.open(photo) as image:
                pixels = np.asarray(image.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC), np.float32)
            batch = torch.from_numpy((pixels / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).permute(2, 0, 1)[None]
            with torch.inference_mode():
                layers = model(batch, output_hidden_states=True).hidden_states[:-4:-1]
                tokens.append(torch.cat([model.layernorm(layer) for layer in layers], dim=2).half().numpy())
        np.save(path, np.concatenate(tokens))
    return np.load(path, mmap_mode="r")


def patch_vectors(photos: Path, count: int, dims: int, cache: Path) -> np.ndarray:
    """float32 [count, dims], in random order, from the first photos."""
    vectors = dinov2_tokens(photos, cache)[: -(-count // 256), 1:, :dims].reshape(-1, dims)
    return np.random.default_rng(0).permutation(vectors)[:count].astype(np.float32)


def root_sift_vectors(photos: Path, count: int, cache: Path) -> np.ndarray:
    """float32 [count, 128], in random order: OpenCV's SIFT at 640 px, up to 1,200 a photo, as RootSIFT."""

    def describe(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            grey = image.convert("L")
        grey.thumbnail((640, 640))
        _, found = cv2.SIFT.create(1200).detectAndCompute(np.asarray(grey), None)
        return np.empty((0, 128), np.float32) if found is None else np.sqrt(found / found.sum(axis=1, keepdims=True))

    if not (path := cached_path(cache, "root-sift", photos)).exists():
        with ThreadPoolExecutor(usable_cores()) as pool:
            np.save(path, np.concatenate(list(pool.map(describe, real_photos([photos])))))
    vectors = np.load(path, mmap_mode="r")
    if len(vectors) < count:
        raise SystemExit(f"These photos give {len(vectors):,} vectors, and {count:,} are needed.")
    return vectors[np.random.default_rng(0).permutation(len(vectors))[:count]]


class SimulatedStream:
    """Chunks of uint8 vectors, the same at every reading.

    Each is a random real vector plus 0.3 times the difference of two others, so the noise is shaped like the data.
    """

    def __init__(self, real: np.ndarray, count: int, seed: int) -> None:
        self._count, self._seed = count, seed
        self._real = np.rint(real * _BYTES_A_UNIT).astype(np.int16)
        self._noise = np.rint((self._real - np.roll(self._real, 1, axis=0)) * np.float32(_NOISE)).astype(np.int16)

    def __iter__(self) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self._seed)
        for start in range(0, self._count, _ROWS_A_CHUNK):
            chunk = np.empty((min(_ROWS_A_CHUNK, self._count - start), self._real.shape[1]), np.uint8)
            for piece in np.array_split(chunk, 100):  # small enough for the processor's cache
                real, noise = rng.integers(len(self._real), size=(2, len(piece)))
                piece[:] = (self._real.take(real, axis=0) + self._noise.take(noise, axis=0)).clip(0, 255)
            yield chunk


def mixture(
    components: int, count: int, dims: int, separation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Vectors and their components, whose sizes differ up to 30-fold and whose deviations run from 0.7 to 1.4.

    `separation` is the standard deviation of the components' centres, in each coordinate.
    """
    shares = np.geomspace(1, _LARGEST_TO_SMALLEST, components)
    truth = rng.choice(components, count, p=shares / shares.sum())
    centres, deviations = rng.normal(0, separation, (components, dims)), rng.uniform(0.7, 1.4, (components, 1))
    return (centres[truth] + deviations[truth] * rng.normal(size=(count, dims))).astype(np.float32), truth
