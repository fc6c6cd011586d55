"""One vector for each image from the embedder plugin, as small integers so that comparisons are exact."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.files import image_files
from lhmst_platform.collection.roots import FileRef
from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.features.reach import refuse_to_lose, unreachable
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.plurals import count
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table, fingerprint
from lhmst_platform.storage.tables import ID, IMAGES

if TYPE_CHECKING:
    from lhmst_platform.plugins.base import Embedder

_SCHEMA = pa.schema({"image_id": ID, "vector": pa.binary()})
# The rows of IMAGES, in its order. A vector is empty while its file cannot be read. The info names the embedder's key.
EMBEDDINGS = Table("embeddings", _SCHEMA)
# What an unfinished run has embedded so far.
_FRESH = Table("fresh_embeddings", _SCHEMA)

_CHUNK = 8


def _key(run: Run) -> str | None:
    embedder = run.plugins.embedder()
    return None if embedder is None else fingerprint(embedder.key, run.store.version(IMAGES.name))


def _stored_key(run: Run) -> str | None:
    return "unfinished" if _FRESH.name in run.store.names() else run.store.key(EMBEDDINGS.name)


@stage(EMBEDDINGS, key=_key, stored_key=_stored_key)
def update_embeddings(run: Run) -> None:
    """Describe each new image by the embedder plugin's vector, if there is an embedder."""
    store, embedder, key = run.store, run.plugins.embedder(), _key(run)
    if embedder is None or key is None:
        store.drop([EMBEDDINGS.name, _FRESH.name])
        return
    if store.key(_FRESH.name) != embedder.key:
        store.set_parts(_FRESH.name, [], embedder.key)
    live = column(store.read(IMAGES), "image_id").tolist()
    vectors = _vectors(store, _FRESH)
    if store.info(EMBEDDINGS.name).get("embedder") == embedder.key:
        vectors = _vectors(store, EMBEDDINGS) | vectors
    elif store.parts(EMBEDDINGS.name):  # objects that the last embedder held together would fall apart
        refuse_to_lose(store, unreachable(store))
    vectors |= _embed(run, embedder, [image_id for image_id in live if not vectors.get(image_id)])
    rows = _rows({image_id: vectors[image_id] for image_id in live})
    complete = all(vectors[image_id] for image_id in live)
    with store.transaction():
        store.write(EMBEDDINGS, rows, key if complete else "", {"embedder": embedder.key})
        store.drop([_FRESH.name])


def load_embeddings(store: Store) -> tuple[np.ndarray, np.ndarray] | None:
    """The ids of IMAGES, and int8 [n, d]. A row is zero while its file cannot be read. None without an embedder."""
    if not store.parts(EMBEDDINGS.name):
        return None
    rows = store.read(EMBEDDINGS)
    vectors = rows["vector"].to_pylist()
    dimensions = max(map(len, vectors), default=0)
    packed = bytearray().join(vector.ljust(dimensions, b"\0") for vector in vectors)
    return column(rows, "image_id"), np.frombuffer(packed, np.int8).reshape(len(rows), dimensions)


def embed_pictures(embedder: "Embedder", pictures: list[np.ndarray]) -> np.ndarray:
    """int8 [n, d], as they are stored."""
    with embedder.blamed():
        vectors = quantise(np.asarray(embedder.embed(pictures)))
        if len(vectors) != len(pictures):
            raise ValueError(f"it gave {len(vectors)} vectors for {len(pictures)} pictures")
        return vectors


def quantise(vectors: np.ndarray) -> np.ndarray:
    """int8 vectors of the same directions, each scaled by its own largest coordinate."""
    if vectors.ndim != 2 or not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
        raise ValueError("vectors must be finite, not zero, and of the shape [pictures, dimensions]")
    return np.rint(vectors / np.abs(vectors).max(axis=1, keepdims=True) * 127).astype(np.int8)


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """float64 [n, m] for int8 [n, d] and [m, d]. Each value depends on its two vectors alone, and is symmetric."""
    # Every partial sum is an integer that the type holds exactly, so the order in which BLAS adds does not matter.
    exact: type[np.floating] = np.float32 if a.shape[1] * 127**2 < 2**24 else np.float64
    dots = a.astype(exact) @ b.astype(exact).T
    return dots / np.outer(_lengths(a), _lengths(b))


def paired_cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The diagonal of `cosines(a, b)`."""
    return np.einsum("ij,ij->i", a, b, dtype=np.int64) / (_lengths(a) * _lengths(b))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.int64).clip(min=1))


def _vectors(store: Store, table: Table) -> dict[int, bytes]:
    return dict(zip(*store.read(table).to_pydict().values(), strict=True))


def _rows(vectors: dict[int, bytes]) -> pa.Table:
    return table_of(_SCHEMA, image_id=list(vectors), vector=list(vectors.values()))


def _embed(run: Run, embedder: "Embedder", image_ids: list[int]) -> dict[int, bytes]:
    if not image_ids:
        return {}
    files = image_files(run.store)
    chunks = ({image_id: files[image_id] for image_id in chunk} for chunk in chunked(image_ids, _CHUNK))
    work = partial(_embed_chunk, embedder, run.settings.features.max_megapixels)
    vectors: dict[int, bytes] = {}

    def save(pieces: list[dict[int, bytes]]) -> None:
        fresh = {image_id: vector for piece in pieces for image_id, vector in piece.items()}
        run.store.append(_FRESH, _rows(fresh))
        run.counters["images_embedded"] += sum(map(bool, fresh.values()))
        vectors.update(fresh)

    save_as_you_go(run, "Embedding", len(image_ids), run.map(work, chunks), save)
    if unread := sum(not vector for vector in vectors.values()):
        run.notices.append(f"{count(unread, 'image')} could not be read for the embedder. The next sync tries again.")
    return vectors


def _embed_chunk(embedder: "Embedder", max_megapixels: int, files: dict[int, list[FileRef]]) -> dict[int, bytes]:
    from lhmst_platform.collection.isolated_decoding import decode, from_any
    from lhmst_platform.vision.decoder_protocol import UnavailableError, UndecodableError

    pictures = {}
    in_colour = partial(decode, max_side=embedder.picture_side, max_megapixels=max_megapixels, colour=True)
    for image_id, copies in files.items():
        try:
            decoded = from_any(copies, partial(in_colour, image_id=image_id))
        except (UnavailableError, UndecodableError):
            continue
        pictures[image_id] = decoded.pixels
    vectors = dict.fromkeys(files, b"")
    if pictures:
        vectors.update(zip(pictures, map(bytes, embed_pictures(embedder, list(pictures.values()))), strict=True))
    return vectors
