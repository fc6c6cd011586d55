"""The mining experiment of IQ-means, as a worked example: `python -m benchmarks.iq_means_mining PHOTOS LABELS`.

The global descriptors of real landmark photos are hidden in a large simulated crowd. Dask workers each stream a
shard into the cells of one grid. The cells are merged and clustered, and the landmarks' clusters are drawn.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client
from PIL import Image, ImageDraw, ImageOps

from benchmarks.harness import parser_with_parts, real_photos
from benchmarks.iq_means_vectors import dinov2_tokens
from lhmst_platform import IQMeans
from lhmst_platform.iqmeans.grid import ProductGrid, train_grid

_DIMS = 128
_SHARDS = 4
_ROWS_A_CHUNK = 50_000
_SIDE = 512
_ROWS, _COLUMNS, _TILE, _CAPTION = 8, 10, 80, 170


@dataclass
class Shard:
    """Some real descriptors and a part of the crowd. It is the same at every reading, and small enough to send."""

    real: np.ndarray
    everyday: np.ndarray  # the descriptors of photos that show no landmark
    variations: np.ndarray  # [d, d]: turns white noise into noise that is shaped like all the photos
    crowd: int
    seed: int

    def chunks(self) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        yield self.real
        for start in range(0, self.crowd, _ROWS_A_CHUNK):
            rows = min(_ROWS_A_CHUNK, self.crowd - start)
            yield unit(
                rng.choice(self.everyday, rows) + rng.standard_normal((rows, _DIMS), np.float32) @ self.variations
            )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def stream_shard(shard: Shard, grid: ProductGrid, clusters: int) -> IQMeans:
    return IQMeans(clusters, grid=grid, n_jobs=1).partial_fit(shard.chunks())


def mine(shards: list[Shard], clusters: int) -> tuple[IQMeans, np.ndarray]:
    """The model, and the size of each of its clusters."""
    sample = np.concatenate([chunk for shard in shards for chunk in replace(shard, crowd=10 * _SIDE).chunks()])
    grid = train_grid(sample, _SIDE, _DIMS, np.random.default_rng(0))
    model = IQMeans(clusters, grid=grid, random_state=0)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for part in client.map(partial(stream_shard, grid=grid, clusters=clusters), shards):
            model.merge(part.result())
    model.refine(chunk for shard in shards for chunk in shard.chunks())
    members = model.predict(chunk for shard in shards for chunk in shard.chunks())
    return model, np.bincount(members, minlength=model.n_clusters_)


def draw(
    found: list[tuple[str, int]], members: np.ndarray, sizes: np.ndarray, labels: np.ndarray, photos: list[Path]
) -> Image.Image:
    """A row is an even sample of one cluster. Red frames mark the landmark's photos, and grey is the crowd."""
    sheet = Image.new("RGB", (_CAPTION + _COLUMNS * _TILE, len(found) * _TILE), "white")
    pen = ImageDraw.Draw(sheet)
    for row, (landmark, cluster) in enumerate(found):
        real = np.flatnonzero(members == cluster)
        caption = f"{landmark}\n{len(real)} photos, {sizes[cluster] - len(real)} simulated"
        pen.text((4, row * _TILE + 24), caption, "black", font_size=13)
        for column, place in enumerate(np.linspace(0, sizes[cluster] - 1, min(_COLUMNS, sizes[cluster])).astype(int)):
            tile = Image.new("RGB", (_TILE - 8, _TILE - 8), "lightgrey")
            if place < len(real):
                with Image.open(photos[real[place]]) as photo:
                    tile = ImageOps.fit(photo.convert("RGB"), tile.size)
            is_landmark = place < len(real) and labels[real[place]] == landmark
            sheet.paste(
                ImageOps.expand(tile, 3, "red" if is_landmark else "white"), (_CAPTION + column * _TILE, row * _TILE)
            )
    return sheet


def report(title: str, members: np.ndarray, sizes: np.ndarray, labels: np.ndarray) -> list[tuple[str, int]]:
    """Gives each landmark's largest cluster, largest first. A cluster is a landmark's if most of it shows that one."""
    landmarks = sorted(set(labels) - {""})
    counts = np.array([np.bincount(members[labels == landmark], minlength=len(sizes)) for landmark in landmarks])
    owned = counts * (2 * counts > sizes)
    recall, precision = owned.sum() / counts.sum(), owned.sum() / sizes[owned.any(axis=0)].sum()
    print(f"{title}: {owned.any(axis=1).sum()} of {len(landmarks)} landmarks own {owned.any(axis=0).sum()} clusters,")
    print(f"which hold {recall:.0%} of the landmarks' photos, and are {precision:.0%} pure.")
    return [(landmarks[row], int(counts[row].argmax())) for row in np.argsort(-counts.max(axis=1), kind="stable")]


def main() -> None:
    parser = parser_with_parts(__doc__, ["alone", "crowd"])
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path, help="a CSV file of `file` and `label`, which is empty for no landmark")
    parser.add_argument("--crowd", type=int, default=1_000_000)
    parser.add_argument("--clusters", type=int, default=10_000)
    parser.add_argument("--picture", type=Path, default=Path("iq-means-mining.jpg"))
    options = parser.parse_args()
    photos = real_photos([options.photos])
    with options.labels.open(encoding="utf-8-sig", newline="") as file:
        label_of = {row["file"]: row["label"] for row in csv.DictReader(file)}
    labels = np.array([label_of.get(photo.name, "") for photo in photos])

    descriptors = unit(dinov2_tokens(options.photos, options.cache)[:, 0, :384].astype(np.float32))
    centred = descriptors - descriptors.mean(axis=0)
    real = unit(centred @ np.linalg.svd(centred, full_matrices=False)[2][:_DIMS].T)
    variations = np.linalg.cholesky(np.cov(real.T)).T.astype(np.float32)
    shards = [
        Shard(real[n::_SHARDS], real[labels == ""], variations, options.crowd // _SHARDS, n) for n in range(_SHARDS)
    ]

    if "alone" in options.parts:
        alone = IQMeans(len(real) // 3, dynamic=True, max_share=0.5, random_state=0).fit_predict(real)
        report(f"{len(real):,} photos alone", alone, np.bincount(alone), labels)
    if "crowd" in options.parts:
        model, sizes = mine(shards, options.clusters)
        members = model.predict(real)
        found = report(f"Among {options.crowd:,} simulated descriptors", members, sizes, labels)
        draw(found[:_ROWS], members, sizes, labels, photos).save(options.picture)
        print(options.picture)


if __name__ == "__main__":
    main()
