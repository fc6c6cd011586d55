"""The inverted file with Hamming embedding (Jégou, Douze and Schmid, ECCV 2008), in shards that can be memory-mapped.

A feature of the interior is filed under its one word, with a Hamming code of 60 bits. The similarity of two images is
a selective match kernel (Tolias, Avrithis and Jégou, ICCV 2013): a sum over their pairs of features in one word, each
weighted by the closeness of the two codes and against burstiness (Jégou, Douze and Schmid, CVPR 2009). Weights are
integers and both sides are treated alike, so a score is symmetric and depends on its two images alone. That is what
lets an update equal a rebuild.
"""

from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numba import types

from lhmst_platform.numerics.arrays import among
from lhmst_platform.numerics.kernels import intrinsic, kernel
from lhmst_platform.vision.features import KINDS, Features
from lhmst_platform.vision.margins import is_interior
from lhmst_platform.vision.vocabulary import Vocabulary

SHARD_IMAGES = 4096  # the scores of a task's queries then stay in the processor's caches

_HAMMING_THRESHOLD = 26  # differing bits: a higher one finds harder matches, and adds noise
_SELECTIVITY = 3  # the power of the closeness: a higher one lets a few close matches beat many loose ones
_BURSTINESS = 0.75  # the power that discounts features in one word, such as windows: a higher one trusts them less
_NORM_FLOOR = 100.0  # in perfect matches: it keeps an image with few features from resembling everything by chance

_BURST_BITS = 4  # of a code, which hold its burst: how many more features its image has in its word
_BURSTS = 1 << _BURST_BITS


def _match_weights() -> np.ndarray:
    """int32 [burst, Hamming distance * _BURSTS + other burst]."""
    closeness = np.maximum(1 - np.arange(65) / (_HAMMING_THRESHOLD + 1), 0) ** _SELECTIVITY
    discount = np.arange(1, _BURSTS + 1) ** -_BURSTINESS
    weights = closeness[None, :, None] * (discount[:, None, None] * discount[None, None, :])
    return np.rint(weights * 2**14).astype(np.int32).reshape(_BURSTS, -1)


_WEIGHTS = _match_weights()


class Queries(NamedTuple):
    """Images as the index sees them. Their features are in the order of words, so a shard is read front to back."""

    norms: np.ndarray  # float64, for each image: the root of its match kernel with itself
    words: np.ndarray  # int32
    codes: np.ndarray  # uint64: the Hamming code, and the burst in the lowest bits
    images: np.ndarray  # uint16: positions in `norms`


class Shard(NamedTuple):
    image_ids: np.ndarray
    norms: np.ndarray
    starts: np.ndarray  # uint32: where each word's entries begin
    codes: np.ndarray
    images: np.ndarray  # uint16: positions in `image_ids`

    def write(self, file: IO[bytes]) -> None:
        file.write(np.array([len(self.image_ids), len(self.starts), len(self.codes)], np.int64).data)
        for values in (self.image_ids, self.norms, self.codes, self.starts, self.images):
            file.write(np.ascontiguousarray(values).data)

    @classmethod
    def over(cls, data: np.ndarray) -> "Shard":
        """A view of the bytes that `write` wrote."""
        images, words, entries = data[:24].view(np.int64)
        ends = 24 + np.cumsum([0, 8 * images, 8 * images, 8 * entries, 4 * words])
        if len(data) != ends[-1] + 2 * entries:  # the kernel checks no bounds
            raise ValueError("its size is not the one that its header gives")
        _, image_ids, norms, codes, starts, positions = np.split(data, ends)
        return cls(image_ids.view("i8"), norms.view("f8"), starts.view("u4"), codes.view("u8"), positions.view("u2"))

    def similarities(self, queries: Queries) -> np.ndarray:
        """float32 [queries, images]: about 1 for equal images, and near 0 for unrelated ones."""
        scores = np.zeros((len(queries.norms), len(self.image_ids)), np.int32)
        _add_matches(
            queries.words, queries.codes, queries.images, self.starts, self.codes, self.images, _WEIGHTS, scores
        )
        return np.divide(scores, np.outer(queries.norms.astype("f4"), self.norms.astype("f4")), dtype=np.float32)


def make_queries(pieces: Iterable[tuple[Features, np.ndarray]], vocabulary: Vocabulary) -> Queries:
    """From the features and sizes [n, 2] of at most SHARD_IMAGES images. Small pieces keep the memory low."""
    return _by_word([_unsorted_queries(_interior(*piece), vocabulary) for piece in pieces])


def make_shard(image_ids: np.ndarray, queries: Queries, vocabulary: Vocabulary) -> Shard:
    return _filed(image_ids, queries, KINDS * vocabulary.grid.side**2)


def merge_shards(shards: Sequence[Shard], live: np.ndarray) -> Shard:
    """One shard with those images of the shards that are live."""
    image_ids, pieces = [], []
    for shard in shards:
        stays = among(shard.image_ids, live)
        kept = stays[shard.images]
        words = np.repeat(np.arange(len(shard.starts) - 1, dtype=np.int32), np.diff(shard.starts))
        images = (stays.cumsum() - 1).astype(np.uint16)[shard.images[kept]]
        image_ids.append(shard.image_ids[stays])
        pieces.append(Queries(shard.norms[stays], words[kept], shard.codes[kept], images))
    return _filed(np.concatenate(image_ids), _by_word(pieces), len(shards[0].starts) - 1)


def _interior(features: Features, sizes: np.ndarray) -> Features:
    """A caption that photos share would outweigh their scenes."""
    width, height = np.repeat(sizes, np.diff(features.offsets), axis=0).T
    rows = np.flatnonzero(is_interior(features.x / width - 0.5, features.y / height - 0.5))
    return Features(np.searchsorted(rows, features.offsets), *(values[rows] for values in features[1:]))


def _unsorted_queries(features: Features, vocabulary: Vocabulary) -> Queries:
    count = len(features.offsets) - 1
    owners = np.repeat(np.arange(count), np.diff(features.offsets))
    firsts = np.flatnonzero(np.diff(owners << 32 | features.word, prepend=-1))
    lengths = np.diff(firsts, append=len(owners))
    kept = np.arange(len(owners)) - np.repeat(firsts, lengths) < _BURSTS
    bursts = np.repeat(np.minimum(lengths, _BURSTS) - 1, lengths)[kept]
    words, owners = features.word[kept], owners[kept]
    codes = vocabulary.hamming_codes(words, features.descriptor[kept]) >> _BURST_BITS << _BURST_BITS | bursts.astype(
        "u8"
    )
    own_scores = np.bincount(owners, _WEIGHTS[bursts, bursts], count)
    norms = np.sqrt(own_scores + _NORM_FLOOR * _WEIGHTS[0, 0])
    return Queries(norms, words, codes, owners.astype(np.uint16))


def _by_word(pieces: list[Queries]) -> Queries:
    firsts = np.cumsum([0, *(len(piece.norms) for piece in pieces[:-1])]).tolist()
    numbered = (piece._replace(images=piece.images + first) for piece, first in zip(pieces, firsts, strict=True))
    norms, words, codes, images = map(np.concatenate, zip(*numbered, strict=True))
    order = np.argsort(words, kind="stable")
    return Queries(norms, words[order], codes[order], images[order])


def _filed(image_ids: np.ndarray, queries: Queries, word_count: int) -> Shard:
    starts = np.concatenate([[0], np.bincount(queries.words, minlength=word_count).cumsum()]).astype(np.uint32)
    return Shard(image_ids, queries.norms, starts, queries.codes, queries.images)


@intrinsic
def _count_bits(typing_context: Any, bits: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def _add_matches(
    words: np.ndarray,
    query_codes: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    images: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    shift, burst = np.uint64(_BURST_BITS), np.uint64(_BURSTS - 1)
    for feature in range(len(words)):
        word, code = words[feature], query_codes[feature]
        table, sums = weights[code & burst], scores[queries[feature]]
        # Unsigned indices spare numba's test for negative ones.
        for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
            sums[images[entry]] += table[_count_bits((code ^ codes[entry]) >> shift) << shift | codes[entry] & burst]
