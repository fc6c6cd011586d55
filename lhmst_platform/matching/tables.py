"""What the matching stage caches."""

import pyarrow as pa

from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import BOX, HOMOGRAPHY, ID
from lhmst_platform.vision.odds import Cues

# Raise it when a change of the code changes any score or verdict.
REVISION = 10

INDEX_SHARDS = "index"

# All are 0 for a pair with no alignment that counts.
CUES = pa.list_(pa.field("element", pa.float32()), len(Cues._fields))

# Every pair of live images that was ever examined. The reason is that of an edge filter or of an impossible geometry.
VERDICTS = Table(
    "verdicts",
    pa.schema({"image_a": ID, "image_b": ID, "inliers": pa.int32(), "cues": CUES, "reason": pa.string()}),
)

# The two-view geometry of those pairs that have at least weak evidence, and no reason against them.
GEOMETRIES = Table(
    "alignments",
    pa.schema(
        {"image_a": ID, "image_b": ID, "distance": pa.float64(), "homography": HOMOGRAPHY, "box_a": BOX, "box_b": BOX}
    ),
)
