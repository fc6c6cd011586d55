"""The `objects` clusterer: one cluster for each physical thing."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from lhmst_platform.clusters.clustering import Clustering, components, iconic_images, inner_degrees, spanned
from lhmst_platform.clusters.inputs import ClusterInputs, Neighbours
from lhmst_platform.clusters.object_links import KINDS, Links
from lhmst_platform.numerics.arrays import positions, row_digests
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.tables import ID

# For each image: a digest of all that its component was computed from, and the smallest image of its object.
_CACHE = pa.schema({"image_id": ID, "digest": pa.uint64(), "first_id": ID, "confidence": pa.float32()})

# An image is a small copy of one that agrees this well with it, and has this many times its pixels.
_COPY_AGREEMENT, _COPY_AREA = 0.6, 1.2


class Objects(Clusterer):
    """One cluster for each physical thing, with each image in at most one."""

    name = "objects"

    class Options(Section):
        min_support: float = Field(
            2.0, gt=0, description="More joins fewer images. A lone one needs m / (m + 0.6) of a certain link."
        )
        separation: float = Field(
            0.15, ge=0, description="A group of n images needs n ** (0.35 + separation) times that support."
        )
        lone_cosine: float = Field(
            0.4, gt=0, description="With an embedder, the least cosine at which it can help a lone image to an object."
        )
        group_cosine: float = Field(0.5, gt=0, description="The same between two groups.")
        unverified_cosine: float = Field(0.4, gt=0, description="The same between two lone images.")

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        links = inputs.links.where(np.lexsort((-inputs.links.odds, inputs.links.kind)))
        labels, confidence = self._updated(inputs, links)
        iconic = iconic_images(labels, *_merits(inputs, links, labels))
        clustering = spanned(iconic, links.a, links.b, links.kind, KINDS)
        return clustering._replace(confidence=confidence[clustering.member])

    def _updated(self, inputs: ClusterInputs, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidences, made anew only in the components that changed."""
        from lhmst_platform.clusters.confidence import member_confidence
        from lhmst_platform.clusters.object_merging import MergeWeights, find_objects

        image_ids, alike = inputs.image_ids, inputs.neighbours("embedding")
        cache = pa.Table.from_batches([], _CACHE) if inputs.cache is None else inputs.cache
        digests = _component_digests(image_ids, links, alike, inputs.unlinked)
        rows = positions(column(cache, "image_id"), image_ids)
        is_kept = rows >= 0
        is_kept[is_kept] = column(cache, "digest")[rows[is_kept]] == digests[is_kept]

        links, alike = links.where(~is_kept[links.a]), Neighbours(*(values[~is_kept[alike.node]] for values in alike))
        weights = MergeWeights(**self.options.model_dump())
        labels, odds = find_objects(len(image_ids), links, alike, inputs.unlinked, weights)
        confidence = member_confidence(labels, links._replace(odds=odds))
        labels[is_kept] = np.searchsorted(image_ids, column(cache, "first_id")[rows[is_kept]])
        confidence[is_kept] = column(cache, "confidence")[rows[is_kept]]
        inputs.counters["images_regrouped"] += int(np.count_nonzero(~is_kept))
        inputs.cache = table_of(
            _CACHE, image_id=image_ids, digest=digests, first_id=image_ids[labels], confidence=confidence
        )
        return labels, confidence


def _component_digests(image_ids: np.ndarray, links: Links, alike: Neighbours, unlinked: np.ndarray) -> np.ndarray:
    """For each node, a hash of the links, the neighbours and the unlinked pairs inside its connected component."""
    component = components(len(image_ids), np.append(links.a, alike.node), np.append(links.b, alike.neighbour))
    sums = np.zeros(len(image_ids), np.uint64)
    for a, b, *values in (links, alike, unlinked[component[unlinked[:, 0]] == component[unlinked[:, 1]]].T):
        digests = row_digests(image_ids[a], image_ids[b], *(each.astype(np.float64) for each in values))
        np.add.at(sums, component[a], digests)
    return sums[component]


def _merits(inputs: ClusterInputs, links: Links, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Not being a small copy; the support of an iconoid inside its object; and with no iconoid, an image's edges.

    A small copy's support goes to its larger version.
    """
    graph, nodes = inputs.graph, len(labels)
    iconoid, image = graph.nodes_of(inputs.shifts.iconoid_id), graph.nodes_of(inputs.shifts.image_id)
    support = np.bincount(iconoid[labels[iconoid] == labels[image]], minlength=nodes)
    copies = links.where((links.agreement >= _COPY_AGREEMENT) & (labels[links.a] == labels[links.b]))
    small, large, area = np.append(copies.a, copies.b), np.append(copies.b, copies.a), graph.sizes.prod(axis=1)
    small, large = (ends[area[large] >= _COPY_AREA * area[small]] for ends in (small, large))
    np.maximum.at(support, large, support[small])
    return np.bincount(small, minlength=nodes) == 0, support, np.where(support > 0, 0, inner_degrees(labels, graph))
