-- The tables of results.duckdb. The comment above a table, and the one beside each column, go into the database and
-- into docs/schema.md. An image id is 16 hex digits made from a picture's data, and is the same in every project.

-- Each folder or bucket that the project reads.
CREATE TABLE roots (
    root_id INTEGER NOT NULL,  -- Counts from 1, and stays when the root moves.
    root VARCHAR NOT NULL,     -- The folder or URL, as of these results.
    away BOOLEAN NOT NULL      -- Whether the last sync could not reach it, and kept its files as they were.
);

-- Each file that holds an image, by `root` and `path`. Files that differ only in their metadata share one image.
CREATE TABLE files (
    path VARCHAR NOT NULL,      -- Relative to the root, with `/`.
    image_id VARCHAR NOT NULL,  -- The image that it holds.
    size BIGINT NOT NULL,       -- In bytes.
    raw_path BLOB,              -- The name's exact bytes where `path` cannot show them, or else NULL.
    root VARCHAR NOT NULL       -- As in `roots`.
);

-- Each file that gave no image. Hidden and system files are ignored, and are in no table.
CREATE TABLE skipped_files (
    path VARCHAR NOT NULL,    -- Relative to the root, with `/`.
    reason VARCHAR NOT NULL,  -- Why it was skipped.
    root VARCHAR NOT NULL     -- As in `roots`.
);

-- The ids that images had before they were edited in place, or before lhmst 0.2. Commands accept them.
CREATE TABLE former_ids (
    former_id VARCHAR NOT NULL,  -- The id then.
    image_id VARCHAR NOT NULL    -- The id now.
);

-- Each distinct image.
CREATE TABLE images (
    image_id VARCHAR NOT NULL,      -- Made from the content, so it outlives a move, a new name or a new tag.
    width INTEGER NOT NULL,         -- In pixels, upright and at full size.
    height INTEGER NOT NULL,        -- In pixels, upright and at full size.
    taken_at TIMESTAMP,             -- The camera's clock, from the file or from a side file.
    latitude DOUBLE,                -- Degrees north, from the same.
    longitude DOUBLE,               -- Degrees east.
    batch INTEGER,                  -- The batch that brought it.
    feature_count INTEGER NOT NULL, -- How many local features it has.
    frames INTEGER                  -- How many frames or pages its file has. The first one is the image.
);

-- Each geometrically verified pair of images.
CREATE TABLE edges (
    image_a VARCHAR NOT NULL,       -- The smaller image id.
    image_b VARCHAR NOT NULL,       -- The larger image id.
    inliers INTEGER NOT NULL,       -- Distinct matched positions that agree with the homography.
    distance DOUBLE NOT NULL,       -- 1 minus the smaller of the shares of the two images that the match covers.
    homography DOUBLE[9] NOT NULL,  -- From a to b, row by row, in upright full-size pixels.
    box_a FLOAT[4] NOT NULL,        -- Left, top, right and bottom of the inliers in a.
    box_b FLOAT[4] NOT NULL,        -- Left, top, right and bottom of the inliers in b.
    agreement FLOAT                 -- How well the aligned pictures correlate around their middles, from 0 to 1.
);

-- All the evidence that two images show one object: the edges, and what falls short of one.
CREATE TABLE links (
    image_a VARCHAR NOT NULL,    -- The smaller image id.
    image_b VARCHAR NOT NULL,    -- The larger image id.
    kind VARCHAR NOT NULL,       -- `edge`, `geometry` for an alignment short of an edge, or `embedding`.
    probability FLOAT NOT NULL,  -- That the two show one object, by this link and the best that either image has.
    inliers INTEGER,             -- As in `edges`. This and the rest are NULL for an `embedding` link.
    agreement FLOAT,             -- As in `edges`.
    homography DOUBLE[9],        -- As in `edges`.
    box_a FLOAT[4],              -- As in `edges`.
    box_b FLOAT[4]               -- As in `edges`.
);

-- Each pair that was examined and is no edge.
CREATE TABLE refused_pairs (
    image_a VARCHAR NOT NULL,  -- The smaller image id.
    image_b VARCHAR NOT NULL,  -- The larger image id.
    inliers INTEGER,           -- How many were found.
    reason VARCHAR NOT NULL    -- Why it was refused.
);

-- The images that are copies of one exposure. Identical files are one image: `duplicate_files` has those too.
CREATE TABLE duplicates (
    group_id VARCHAR NOT NULL,  -- The best image of the group.
    image_id VARCHAR NOT NULL,  -- One of its two or more images.
    is_best BOOLEAN NOT NULL    -- Whether this is the copy to keep.
);

-- Each file that has a label, by the labels last given to `audit` or `evaluate`.
CREATE TABLE labels (
    path VARCHAR NOT NULL,      -- As in `files`.
    image_id VARCHAR NOT NULL,  -- As in `files`.
    label VARCHAR NOT NULL,     -- Empty for a photo that belongs with no other.
    root VARCHAR NOT NULL       -- As in `files`.
);

-- The spanning forest of the edges, with a row for each tree edge.
CREATE TABLE forest (
    tree_id VARCHAR NOT NULL,    -- The image at the root of the tree.
    parent_id VARCHAR NOT NULL,  -- The image nearer to the root.
    child_id VARCHAR NOT NULL,   -- The image further from the root.
    distance DOUBLE NOT NULL     -- The distance of the edge between them.
);

-- The images of the forest, in an order that keeps each single-link cluster together at every threshold.
CREATE TABLE dendrogram (
    position INTEGER NOT NULL,  -- The place in that order.
    image_id VARCHAR NOT NULL,  -- The image there.
    distance DOUBLE             -- The threshold at which it joins the image before it; NULL for the first of a tree.
);

-- The clusters of every selected clusterer.
CREATE TABLE clusters (
    clusterer VARCHAR NOT NULL,        -- Such as `objects`, `iconoid_shift` (the views) or `single_link`.
    cluster_id INTEGER NOT NULL,       -- Lasts from batch to batch, and is never reused within a clusterer.
    iconic_image_id VARCHAR NOT NULL,  -- The member that stands for it.
    size INTEGER NOT NULL,             -- How many images it has.
    name VARCHAR                       -- The names given on its images, oldest first, with ` / ` between them.
);

-- The images of each cluster, and the tree that joins them.
CREATE TABLE cluster_members (
    clusterer VARCHAR NOT NULL,   -- As in `clusters`.
    cluster_id INTEGER NOT NULL,  -- As in `clusters`.
    image_id VARCHAR NOT NULL,    -- The member.
    parent_id VARCHAR,            -- Its parent in the cluster's tree; NULL for a root.
    joined_by VARCHAR,            -- `edge`, `correction`, or the kind of weaker evidence that joins it to its parent.
    confidence FLOAT              -- The probability that it belongs there; NULL if the clusterer gives none.
);

-- Likely merges that were not made, for people to confirm. Two objects or lone images have at most one row.
CREATE TABLE merge_candidates (
    rank INTEGER NOT NULL,      -- 1 for the likeliest.
    image_a VARCHAR NOT NULL,   -- One end of the best link between the two.
    image_b VARCHAR NOT NULL,   -- Its other end.
    object_a INTEGER,           -- The object of `image_a`; NULL if it is in none.
    object_b INTEGER,           -- The object of `image_b`; NULL if it is in none.
    probability FLOAT NOT NULL  -- That of the link.
);

-- Each image that really shares a surface with an object or lone image that it has not joined.
CREATE TABLE related_objects (
    image_id VARCHAR NOT NULL,        -- The image.
    object_id INTEGER,                -- The other object; NULL if the other image is in none.
    other_image_id VARCHAR NOT NULL,  -- The image there that it matches best.
    relation VARCHAR NOT NULL         -- `second object` if it shows the other's subject, else `shared background`.
);

-- What happened to each cluster, and when.
CREATE TABLE cluster_events (
    batch INTEGER,                     -- The newest batch that caused it; NULL if a correction or a setting did.
    happened_at TIMESTAMPTZ NOT NULL,  -- When the run found it.
    clusterer VARCHAR NOT NULL,        -- As in `clusters`.
    cluster_id INTEGER NOT NULL,       -- As in `clusters`, though the cluster may be gone by now.
    event VARCHAR NOT NULL,            -- `appeared`, `grew`, `shrank`, `changed`, `split`, `merged` or `vanished`.
    size INTEGER NOT NULL,             -- Its size afterwards.
    gained INTEGER NOT NULL,           -- Images that joined it.
    lost INTEGER NOT NULL,             -- Images that left it.
    other_cluster_id INTEGER,          -- The cluster that it split from or merged into.
    iconic_image_id VARCHAR NOT NULL,  -- Its iconic image at the time.
    cluster_name VARCHAR,              -- Its name at the time.
    cause VARCHAR NOT NULL             -- `batch`, `correction` or `settings`.
);

-- The measures of each clustering, as each run left them.
CREATE TABLE metrics (
    run_id INTEGER NOT NULL,     -- As in `runs`.
    clusterer VARCHAR NOT NULL,  -- What was measured.
    name VARCHAR NOT NULL,       -- The measure.
    value DOUBLE                 -- Its value.
);

-- The corrections that these results follow, even those whose images are gone.
CREATE TABLE corrections (
    kind VARCHAR NOT NULL,               -- `name`, `merge`, `detach`, `separate`, `unlink` or `pin`.
    image_id VARCHAR NOT NULL,           -- The first of `image_ids` that is not gone; the smaller id of an unlinked pair.
    other_image_id VARCHAR,              -- The same for `other_image_ids`.
    name VARCHAR,                        -- The name.
    correction_id VARCHAR NOT NULL,      -- What `lhmst undo` takes.
    image_ids VARCHAR[] NOT NULL,        -- The image that it was given on, and its stand-ins; or the detached images.
    other_image_ids VARCHAR[] NOT NULL   -- The same for the other objects; or images that the detached ones left.
);

-- Each change that a sync found under the roots.
CREATE TABLE batches (
    batch INTEGER NOT NULL,            -- Counts from 1.
    recorded_at TIMESTAMPTZ NOT NULL,  -- When it was found.
    added INTEGER NOT NULL,            -- Files that are new.
    changed INTEGER NOT NULL,          -- Files with new content.
    moved INTEGER NOT NULL,            -- Files with a new path.
    removed INTEGER NOT NULL           -- Files that are gone.
);

-- The files of each batch.
CREATE TABLE batch_changes (
    batch INTEGER NOT NULL,   -- As in `batches`.
    change VARCHAR NOT NULL,  -- `added`, `changed`, `moved` or `removed`.
    path VARCHAR NOT NULL,    -- The file.
    image_id VARCHAR,         -- The image that it holds or, if removed, held. NULL for none.
    old_path VARCHAR,         -- Where a moved file was.
    old_image_id VARCHAR,     -- The image that a changed file held: the same one, if only its metadata changed.
    root VARCHAR NOT NULL,    -- The root of the file, where it is now or was last.
    old_root VARCHAR          -- The root of `old_path`.
);

-- What each run did and cost. A run that finds nothing to do has no row, and one that resumes another includes it.
CREATE TABLE runs (
    run_id INTEGER NOT NULL,           -- Counts from 1.
    batch INTEGER,                     -- The newest batch that its results include.
    started_at TIMESTAMPTZ NOT NULL,   -- When its first work began.
    finished_at TIMESTAMPTZ NOT NULL,  -- When it began to publish.
    seconds DOUBLE NOT NULL,           -- The time in all its stages, publishing aside.
    workers INTEGER NOT NULL,          -- How many workers it had.
    images_extracted BIGINT NOT NULL,  -- Images that were decoded and described.
    images_embedded BIGINT NOT NULL,   -- Images that an embedder plugin described.
    images_queried BIGINT NOT NULL,    -- Images that were looked up in the index.
    pairs_verified BIGINT NOT NULL,    -- Verdicts that were computed.
    trees_grown BIGINT NOT NULL,       -- Trees that Iconoid Shift grew.
    stage_seconds JSON NOT NULL,       -- The time in each stage that had work.
    counters JSON NOT NULL,            -- Every counter, these five included.
    environment JSON NOT NULL          -- The library versions and processor that it ran on.
);

-- One row, about the project.
CREATE TABLE project (
    photo_root VARCHAR NOT NULL,       -- The first of `roots`.
    object_clusterer VARCHAR NOT NULL  -- The clusterer behind the views: `objects`, or without it the first selected.
);
