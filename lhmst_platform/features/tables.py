"""What the features stage caches."""

import pyarrow as pa

from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import FRAMES, ID, IMAGES, UNDECODABLE

FEATURE_PARTS = "features"

# Every extracted image, with the part that holds its features and their first row there.
EXTRACTED = Table("extracted", pa.schema([*IMAGES.schema, ("part", pa.string()), ("start", pa.int64())]))

# Images whose content the decoder refused, with the files that it was given.
DECODER_FAILURES = Table(
    "decoder_failures", UNDECODABLE.schema.append(pa.field("file_ids", pa.list_(pa.field("element", ID))))
)

# What each file says. The source id is a photo's file id, or a digest of a side file's path and stamp.
FILE_METADATA = Table(
    "file_metadata",
    pa.schema(
        [
            ("source_id", ID),
            *map(IMAGES.schema.field, ["taken_at", "latitude", "longitude"]),
            FRAMES.schema.field("frames"),
        ]
    ),
)
