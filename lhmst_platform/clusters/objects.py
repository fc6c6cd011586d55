"""The `objects` clusterer: one cluster for each physical thing."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from lhmst_platform.clusters.clustering import Clustering, components, iconic_images, inner_degrees, spanned
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.clusters.object_links import KINDS, Links, gather_links
from lhmst_platform.clusters.object_merging import Thresholds, find_objects
from lhmst_platform.numerics.arrays import positions, row_digests
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.tables import ID

# For each image, a digest of all that its component was computed from, and the smallest image of its object.
_CACHE = pa.schema({"image_id": ID, "digest": pa.uint64(), "first_id": ID})


class Objects(Clusterer):
    """One cluster for each physical thing, with each image in at most one."""

    name = "objects"

    class Options(Section):
        min_support: float = Field(
            2.0, gt=0, description="The least strength of links that joins an image. Larger groups need more."
        )
        separation: float = Field(
            0.15, ge=0, description="Two groups stay apart if their links have less than this share of their cohesion."
        )
        lone_cosine: float = Field(
            0.5, gt=0, description="With an embedder, the least cosine at which a lone image joins an object."
        )
        group_cosine: float = Field(0.7, gt=0, description="The same for a group of images.")
        unverified_cosine: float = Field(0.85, gt=0, description="The same where neither side holds an edge.")

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        thresholds = Thresholds(**self.options.model_dump())
        aligned, alike = inputs.neighbours("geometry"), inputs.neighbours("embedding")
        links = gather_links(inputs.graph, aligned, alike, thresholds.lone_cosine)
        labels = _updated_labels(inputs, links, thresholds)
        iconic = iconic_images(labels, *_merits(inputs, labels))
        return spanned(iconic, links.a, links.b, links.kind, KINDS)


def _updated_labels(inputs: ClusterInputs, links: Links, thresholds: Thresholds) -> np.ndarray:
    image_ids = inputs.image_ids
    cache = pa.Table.from_batches([], _CACHE) if inputs.cache is None else inputs.cache
    digests = _component_digests(image_ids, links, inputs.unlinked)
    rows = positions(column(cache, "image_id"), image_ids)
    is_kept = rows >= 0
    is_kept[is_kept] = column(cache, "digest")[rows[is_kept]] == digests[is_kept]
    labels = find_objects(len(image_ids), links.where(~is_kept[links.a]), inputs.unlinked, thresholds)
    labels[is_kept] = np.searchsorted(image_ids, column(cache, "first_id")[rows[is_kept]])
    inputs.counters["images_regrouped"] += int(np.count_nonzero(~is_kept))
    inputs.cache = table_of(_CACHE, image_id=image_ids, digest=digests, first_id=image_ids[labels])
    return labels


def _component_digests(image_ids: np.ndarray, links: Links, unlinked: np.ndarray) -> np.ndarray:
    """For each node, a hash of the links and the unlinked pairs inside its connected component."""
    component, sums = components(len(image_ids), links.a, links.b), np.zeros(len(image_ids), np.uint64)
    digests = row_digests(image_ids[links.a], image_ids[links.b], links.kind, links.weight, links.box_a, links.box_b)
    np.add.at(sums, component[links.a], digests)
    unlinked = unlinked[component[unlinked[:, 0]] == component[unlinked[:, 1]]]
    np.add.at(sums, component[unlinked[:, 0]], row_digests(image_ids[unlinked]))
    return sums[component]


def _merits(inputs: ClusterInputs, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of an iconoid's support lies inside its object; and for objects with no iconoid, each image's edges."""
    graph, nodes = inputs.graph, len(labels)
    iconoid, image = graph.nodes_of(inputs.shifts.iconoid_id), graph.nodes_of(inputs.shifts.image_id)
    support = np.bincount(iconoid[labels[iconoid] == labels[image]], minlength=nodes)
    return support, np.where(support > 0, 0, inner_degrees(labels, graph))
