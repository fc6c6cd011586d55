"""The tables that one stage hands to the next. A stage's private caches are declared beside its code."""

import pyarrow as pa

from lhmst_platform.storage.store import Table

ID = pa.int64()
BOX = pa.list_(pa.field("element", pa.float64()), 4)  # left, top, right, bottom, in upright full-size pixels
HOMOGRAPHY = pa.list_(pa.field("element", pa.float64()), 9)  # row by row

# Every file that is not ignored, by (root_id, raw_path). A file has either an image id or the reason that it has none.
FILES = Table(
    "files",
    pa.schema(
        {
            "root_id": pa.int32(),
            "path": pa.string(),  # for people: valid UTF-8, relative to the root, with "/"
            "raw_path": pa.binary(),  # for opening the file
            "size": pa.int64(),
            "stamp": pa.string(),  # changes when the file does; empty if the file is yet to be identified anew
            "image_id": ID,
            "file_id": ID,  # of all its bytes, metadata included; null with the image id
            "batch": pa.int32(),  # the batch that brought this image
            "reason": pa.string(),
        }
    ),
    lasting=True,
)

# The live images that could be decoded, by id.
IMAGES = Table(
    "images",
    pa.schema(
        {
            "image_id": ID,
            "width": pa.int32(),
            "height": pa.int32(),
            "taken_at": pa.timestamp("us"),
            "latitude": pa.float64(),
            "longitude": pa.float64(),
            "feature_count": pa.int32(),
        }
    ),
)

# The rows of IMAGES, with the frames or pages in each one's file.
FRAMES = Table("frames", pa.schema({"image_id": ID, "frames": pa.int32()}))

# The live images that could not be decoded.
UNDECODABLE = Table("undecodable", pa.schema({"image_id": ID, "reason": pa.string()}))

# Geometrically verified pairs, by (image_a, image_b), with image_a < image_b.
EDGES = Table(
    "edges",
    pa.schema(
        {
            "image_a": ID,
            "image_b": ID,
            "inliers": pa.int32(),
            "distance": pa.float64(),
            "homography": HOMOGRAPHY,  # from a to b
            "box_a": BOX,
            "box_b": BOX,
            "a_found_b": pa.bool_(),  # which image asked for the pair: the directed view of the graph
            "b_found_a": pa.bool_(),
        }
    ),
)

# All the evidence that two images show one object, by (image_a, image_b). A pair that did not align has no geometry.
LINKS = Table(
    "links",
    pa.schema(
        {
            "image_a": ID,
            "image_b": ID,
            "kind": pa.string(),  # "edge", "geometry" (an alignment short of an edge) or "embedding"
            "odds": pa.float32(),  # the log-odds of one object
            "inliers": pa.int32(),
            "agreement": pa.float32(),
            "cosine": pa.float32(),  # null without an embedder
            "is_near_copy": pa.bool_(),
            "is_shared_surface": pa.bool_(),  # surely no accident, though it may be only the background
            "homography": HOMOGRAPHY,
            "box_a": BOX,
            "box_b": BOX,
        }
    ),
)

# Pairs that were examined and are no edge, by (image_a, image_b).
REFUSED_PAIRS = Table(
    "refused_pairs", pa.schema({"image_a": ID, "image_b": ID, "inliers": pa.int32(), "reason": pa.string()})
)

# Evidence weaker than an edge: each image's nearest images of each kind, by (kind, image_id, falling similarity).
NEIGHBOURS = Table(
    "neighbours",
    pa.schema(
        {
            "kind": pa.string(),  # "embedding", "geometry" (an alignment short of an edge) or "retrieval"
            "image_id": ID,
            "neighbour_id": ID,
            "similarity": pa.float64(),  # symmetric, and a function of the two images alone
        }
    ),
)

# The images that are copies of one exposure, by image id. A group is named by its best image.
DUPLICATES = Table("duplicates", pa.schema({"group_id": ID, "image_id": ID}))

# A row for each tree edge, by child id. A tree is named by its root.
FOREST = Table("forest", pa.schema({"tree_id": ID, "parent_id": ID, "child_id": ID, "distance": pa.float64()}))


def clustering_table(clusterer: str) -> Table:
    """A clusterer's answer, by (iconic_image_id, image_id). No two of its clusters share an iconic image."""
    columns = {
        "iconic_image_id": ID,
        "image_id": ID,
        "parent_id": ID,  # null for the root of the cluster's tree
        "joined_by": pa.string(),  # "edge", a kind of weaker evidence, or null for the root
        "confidence": pa.float32(),  # null if the clusterer gives none
    }
    return Table(f"clustering.{clusterer}", pa.schema(columns))


# The images of the forest in an order that keeps every single-link cluster together, at every threshold. `distance` is
# the threshold from which an image is in one cluster with the image before it, and null for the first of a tree.
DENDROGRAM = Table("dendrogram", pa.schema({"image_id": ID, "position": pa.int32(), "distance": pa.float64()}))

# The paper's measures for each strategy. "edges" in the entry's info is the version of the edges measured.
STRATEGY_METRICS = Table(
    "strategy_metrics", pa.schema({"clusterer": pa.string(), "name": pa.string(), "value": pa.float64()})
)
