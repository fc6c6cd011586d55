"""From what a user types to an image of a collection that is indexed, but may have no published results."""

import duckdb

from lhmst_platform.collection.former_ids import FORMER_IDS
from lhmst_platform.publishing.database import roots_table
from lhmst_platform.queries.lookup import find_photo
from lhmst_platform.storage.ids import parse_id
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES, UNDECODABLE

# As much of the published schema as a look-up reads.
_VIEWS = """
CREATE VIEW all_files AS
SELECT root, path, printf('%016x', image_id) AS image_id, coalesce(stored_files.reason, undecodable.reason) AS reason
FROM stored_files JOIN roots USING (root_id) LEFT JOIN undecodable USING (image_id);
CREATE VIEW files AS SELECT root, path, image_id FROM all_files WHERE reason IS NULL;
CREATE VIEW skipped_files AS SELECT root, path, reason FROM all_files WHERE reason IS NOT NULL;
CREATE VIEW former_ids AS SELECT printf('%016x', COLUMNS(*)) AS "\\0" FROM stored_former_ids;
"""


def find_indexed_photo(store: Store, reference: str) -> int:
    with duckdb.connect() as db:
        db.register("stored_files", store.read(FILES))
        db.register("undecodable", store.read(UNDECODABLE))
        db.register("roots", roots_table(store))
        db.register("stored_former_ids", store.read(FORMER_IDS))
        db.execute(_VIEWS)
        return parse_id(find_photo(db, store.directory.parent, reference).image_id)
