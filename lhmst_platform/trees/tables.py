"""The tables of this stage that are published beside the forest."""

import pyarrow as pa

from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import ID

# The images of the forest in an order that keeps every single-link cluster together, at every threshold. `distance` is
# the threshold from which an image is in one cluster with the image before it, and null for the first of a tree.
DENDROGRAM = Table("dendrogram", pa.schema({"image_id": ID, "position": pa.int32(), "distance": pa.float64()}))

# The paper's measures for each strategy. "edges" in the entry's info is the version of the edges measured.
STRATEGY_METRICS = Table(
    "strategy_metrics", pa.schema({"clusterer": pa.string(), "name": pa.string(), "value": pa.float64()})
)
