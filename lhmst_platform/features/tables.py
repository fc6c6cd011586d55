"""What the features stage caches."""

import pyarrow as pa

from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import IMAGES, UNDECODABLE

FEATURE_PARTS = "features"

# Every extracted image, with the part that holds its features and their first row there.
EXTRACTED = Table("extracted", pa.schema([*IMAGES.schema, ("part", pa.string()), ("start", pa.int64())]))

# Images whose content the decoder refused.
DECODER_FAILURES = Table("decoder_failures", UNDECODABLE.schema)
