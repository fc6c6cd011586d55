"""When the photo that a correction follows is deleted, the correction passes to what is left of its object."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from lhmst_platform.clusters.clustering import components
from lhmst_platform.clusters.corrected import BY_CORRECTION
from lhmst_platform.clusters.correction import ANCHOR_SIZE, Correction, Side, first_present
from lhmst_platform.numerics.arrays import positions
from lhmst_platform.storage.arrays import column


class StandIns:
    """From the members of the objects as they were, the clusterer's new answer, and the images that are left."""

    def __init__(self, former_members: pa.Table, clustering: pa.Table, live: np.ndarray) -> None:
        self._former, self._clustering, self._live = former_members, clustering, live
        self._images = column(former_members, "image_id")
        self._is_live = positions(live, self._images) >= 0
        self._deleted = set(self._images[~self._is_live].tolist())

    def renewed(self, corrections: Sequence[Correction]) -> tuple[Correction, ...]:
        return tuple(
            correction if self._deleted.isdisjoint(correction.images()) else self._renewed(correction)
            for correction in corrections
        )

    def _renewed(self, correction: Correction) -> Correction:
        if correction.kind in ("pin", "unlink"):
            return correction
        leaving = correction.sides[:1] if correction.kind == "detach" else ()
        anchors = (self._anchor(side, correction) for side in correction.sides[len(leaving) :])
        return correction._replace(sides=(*leaving, *anchors))

    def _anchor(self, side: Side, correction: Correction) -> Side:
        live = [image for image, row in zip(side, positions(self._live, np.array(side)), strict=True) if row >= 0]
        followed = first_present(side, {*live, *self._deleted})
        if followed not in self._deleted or (correction.kind == "detach" and live):
            return side
        # What was merged by hand may be parted again, so heirs come from the same side of a merge if they can.
        row = np.flatnonzero(self._images == followed)[0]
        survivors = self._images[self._is_live & (self._parts == self._parts[row])]
        if not len(survivors) and correction.kind == "name":
            objects = column(self._former, "cluster_id")
            survivors = self._images[self._is_live & (objects == objects[row])]
        if not len(survivors):
            return side
        heirs = self._largest_part(survivors)
        if live and live[0] in (heirs if correction.kind == "name" else survivors):
            return side
        return side[0], *heirs[: ANCHOR_SIZE - 1].tolist()

    def _largest_part(self, images: np.ndarray) -> np.ndarray:
        """The part that also keeps the object's id, if the deletion splits it. Its iconic image comes first."""
        members, iconic = self._new_members
        rows = positions(members, images)
        labels = images.copy()
        labels[rows >= 0] = iconic[rows[rows >= 0]]
        names, sizes = np.unique(labels, return_counts=True)
        part = images[labels == names[sizes.argmax()]]
        return part[np.argsort(part != names[sizes.argmax()], kind="stable")]

    @cached_property
    def _new_members(self) -> tuple[np.ndarray, np.ndarray]:
        members = column(self._clustering, "image_id")
        order = np.argsort(members, kind="stable")
        return members[order], column(self._clustering, "iconic_image_id")[order]

    @cached_property
    def _parts(self) -> np.ndarray:
        """For each former member, its part of its object's tree, cut wherever a correction joined it."""
        matched = np.array(self._former["joined_by"].fill_null(BY_CORRECTION)) != BY_CORRECTION
        images, nodes = np.unique(self._images, return_inverse=True)
        parents = np.searchsorted(images, np.array(self._former["parent_id"].filter(matched), np.int64))
        return components(len(images), nodes[matched], parents)[nodes]
