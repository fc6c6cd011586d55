-- The views of results.duckdb. They use nothing that DuckDB 1.0 lacks.

-- The feature count of each image.
CREATE VIEW features (
    image_id,      -- As in `images`.
    feature_count  -- How many local features it has.
) AS
SELECT image_id, feature_count FROM images;

-- One row for each physical thing.
CREATE VIEW objects (
    object_id,        -- Its `cluster_id`.
    name,             -- As in `clusters`.
    size,             -- How many images it has.
    iconic_image_id,  -- The image that stands for it.
    iconic_path       -- A file of that image.
) AS
SELECT cluster_id AS object_id, name, size, iconic_image_id, path AS iconic_path
FROM clusters
JOIN project ON clusterer = object_clusterer
JOIN (SELECT image_id, min(path) AS path FROM files GROUP BY image_id) ON image_id = iconic_image_id;

-- The images of each object.
CREATE VIEW object_members (
    object_id,  -- As in `objects`.
    image_id,   -- The member.
    parent_id,  -- Its parent in the object's tree; NULL for a root.
    joined_by,  -- As in `cluster_members`.
    confidence  -- The probability that it belongs there.
) AS
SELECT cluster_id AS object_id, image_id, parent_id, joined_by, confidence
FROM cluster_members JOIN project ON clusterer = object_clusterer;

-- The main answer: one row for each row of `files`.
CREATE VIEW photo_objects (
    path,       -- As in `files`.
    object_id,  -- NULL for none. If the chosen clusterer lets clusters overlap, the smallest id.
    is_iconic,  -- Whether the file holds its object's iconic image.
    root        -- As in `files`.
) AS
SELECT path, object_id, coalesce(image_id = iconic_image_id, false) AS is_iconic, root
FROM files
LEFT JOIN (SELECT image_id, min(object_id) AS object_id FROM object_members GROUP BY image_id) USING (image_id)
LEFT JOIN objects USING (object_id);

-- `photo_objects` with the facts about each image. `lhmst export` writes this.
CREATE VIEW photos (
    path,       -- As in `files`.
    image_id,   -- As in `files`.
    object_id,  -- As in `photo_objects`.
    name,       -- The object's name.
    is_iconic,  -- As in `photo_objects`.
    width,      -- As in `images`.
    height,     -- As in `images`.
    taken_at,   -- As in `images`.
    latitude,   -- As in `images`.
    longitude,  -- As in `images`.
    batch,      -- As in `images`.
    root        -- As in `files`.
) AS
SELECT path, image_id, object_id, name, is_iconic, width, height, taken_at, latitude, longitude, batch, root
FROM photo_objects JOIN files USING (root, path) JOIN images USING (image_id) LEFT JOIN objects USING (object_id);

-- Each file that shares its exposure with another file.
CREATE VIEW duplicate_files (
    group_id,  -- As in `duplicates`; for identical files with no other copy, their image.
    path,      -- As in `files`.
    image_id,  -- As in `files`.
    size,      -- As in `files`.
    width,     -- As in `images`.
    height,    -- As in `images`.
    is_best,   -- True for one file of each group: the largest of its best image, and then the shortest path.
    root       -- As in `files`.
) AS
SELECT
    coalesce(group_id, image_id) AS group_id, path, image_id, size, width, height,
    row_number() OVER (copies ORDER BY duplicates.is_best DESC, size DESC, length(path), path, root) = 1 AS is_best, root
FROM files JOIN images USING (image_id) LEFT JOIN duplicates USING (image_id)
WINDOW copies AS (PARTITION BY coalesce(group_id, image_id))
QUALIFY count(*) OVER copies > 1;

-- The labels found around each labelled image: in its object, itself included, and at the far ends of its other links.
CREATE VIEW label_votes (
    image_id,         -- As in `labels`.
    label,            -- A label around it.
    votes,            -- How many images have that label.
    weight,           -- The same, with each image outside the object counted at the probability of its link.
    example_image_id  -- One of those images.
) AS
WITH voters AS (
    SELECT DISTINCT image_id, label, coalesce(object_id::VARCHAR, group_id, image_id) AS home
    FROM labels
    LEFT JOIN (SELECT image_id, min(object_id) AS object_id FROM object_members GROUP BY image_id) USING (image_id)
    LEFT JOIN duplicates USING (image_id)
    WHERE label <> ''
), homes AS (SELECT DISTINCT image_id, home FROM voters)
SELECT image_id, label, sum(votes)::INTEGER AS votes, sum(weight)::DOUBLE AS weight, min(example) AS example_image_id
FROM (
    SELECT image_id, label, votes, votes::DECIMAL(18, 3) AS weight, example
    FROM homes JOIN (SELECT home, label, count(*) AS votes, min(image_id) AS example FROM voters GROUP BY ALL) USING (home)
    UNION ALL
    SELECT homes.image_id, label, 1, probability::DECIMAL(18, 3), other
    FROM (
        SELECT image_a AS image_id, image_b AS other, probability FROM links
        UNION ALL SELECT image_b, image_a, probability FROM links
    ) JOIN homes USING (image_id) JOIN voters ON voters.image_id = other AND voters.home <> homes.home
)
GROUP BY image_id, label;

-- Each file whose label is outweighed, two to one, by another label among the other photos of its object.
CREATE VIEW suspect_labels (
    path,             -- As in `files`.
    image_id,         -- As in `files`.
    label,            -- The label that it has.
    likely_label,     -- The other label with most weight in `label_votes`.
    suspicion,        -- That label's share of all the weight, from 0 to 1. One photo against another gives 0.5.
    votes,            -- How many images have the likely label.
    object_id,        -- As in `photo_objects`.
    example_image_id, -- One of those images.
    root              -- As in `files`.
) AS
WITH weighed AS (SELECT *, weight / sum(weight) OVER (PARTITION BY image_id) AS share FROM label_votes)
SELECT
    path, labels.image_id, labels.label, rival.label AS likely_label, round(rival.share, 6) AS suspicion, rival.votes,
    object_id, rival.example_image_id, root
FROM labels
JOIN weighed AS own ON own.image_id = labels.image_id AND own.label = labels.label
JOIN weighed AS rival ON rival.image_id = labels.image_id AND rival.label <> labels.label
LEFT JOIN (SELECT image_id AS member, min(object_id) AS object_id FROM object_members GROUP BY 1) ON member = own.image_id
WHERE rival.weight >= 2 * (own.weight - 1) AND rival.share >= 0.25
QUALIFY rank() OVER (PARTITION BY labels.image_id, labels.label ORDER BY rival.weight DESC, rival.label) = 1;

-- Where the homography h takes the point (x, y).
CREATE MACRO map_point(h, x, y) AS [
    (h[1] * x + h[2] * y + h[3]) / (h[7] * x + h[8] * y + h[9]),
    (h[4] * x + h[5] * y + h[6]) / (h[7] * x + h[8] * y + h[9])
];

-- The corners of a box of left, top, right and bottom, and where the homography h takes them.
CREATE MACRO box_corners(box) AS [[box[1], box[2]], [box[3], box[2]], [box[3], box[4]], [box[1], box[4]]]::DOUBLE[][];
CREATE MACRO map_box(h, box) AS [
    map_point(h, box[1], box[2]), map_point(h, box[3], box[2]), map_point(h, box[3], box[4]), map_point(h, box[1], box[4])
];

-- The matched region of each edge, as four [x, y] corners in upright full-size pixels.
CREATE VIEW edge_regions (
    image_a,   -- As in `edges`.
    image_b,   -- As in `edges`.
    inliers,   -- As in `edges`.
    distance,  -- As in `edges`.
    region_a,  -- The box around the inliers in a.
    region_b   -- Where that box falls in b.
) AS
SELECT image_a, image_b, inliers, distance, box_corners(box_a) AS region_a, map_box(homography, box_a) AS region_b
FROM edges;

-- The matched region of each edge, and of each weaker link that has one.
CREATE VIEW link_regions (
    image_a,   -- As in `links`.
    image_b,   -- As in `links`.
    kind,      -- As in `links`.
    region_a,  -- As in `edge_regions`.
    region_b   -- As in `edge_regions`.
) AS
SELECT image_a, image_b, 'edge' AS kind, region_a, region_b FROM edge_regions
UNION ALL
SELECT image_a, image_b, kind, box_corners(box_a), map_box(homography, box_a) FROM links
WHERE kind != 'edge' AND homography IS NOT NULL;

-- A `kind` of link or a `joined_by`, in plain words.
CREATE MACRO evidence_words(kind, inliers) AS CASE kind
    WHEN 'edge' THEN concat(inliers || ' ', 'matching points')
    WHEN 'geometry' THEN concat('a weak match', ' of ' || inliers || ' points')
    WHEN 'embedding' THEN 'a similar look, with no matching points'
    WHEN 'correction' THEN 'a correction'
    ELSE 'the clusterer''s own evidence (' || kind || ')'
END;

-- Each pair that was compared, once from either side, with what was found in plain words.
CREATE VIEW compared_pairs (
    image_id,        -- One image.
    other_image_id,  -- The other.
    kind,            -- As in `links`, or `refused`.
    probability,     -- As in `links`.
    inliers,         -- As in `edges`.
    evidence         -- What the two have in common, and why it is not enough if it is not.
) AS
WITH pairs AS NOT MATERIALIZED (
    SELECT image_a, image_b, 'edge' AS kind, probability, edges.inliers, evidence_words('edge', edges.inliers) AS evidence
    FROM edges LEFT JOIN links USING (image_a, image_b)
    UNION ALL
    SELECT image_a, image_b, kind, probability, inliers, evidence_words(kind, inliers) FROM links WHERE kind != 'edge'
    UNION ALL
    SELECT image_a, image_b, 'refused', NULL, inliers, CASE
        WHEN coalesce(inliers, 0) = 0 THEN 'no matching points'
        WHEN reason = 'too few inliers' THEN 'too few matching points (' || inliers || ')'
        ELSE inliers || ' matching points, which do not count (' || replace(reason, 'inliers', 'points') || ')'
    END
    FROM refused_pairs ANTI JOIN links USING (image_a, image_b)
)
SELECT image_a AS image_id, image_b AS other_image_id, kind, probability, inliers, evidence FROM pairs
UNION ALL
SELECT image_b, image_a, kind, probability, inliers, evidence FROM pairs;

-- For each image, the images outside its object that come nearest to matching it. Choose the images with WHERE.
CREATE VIEW nearest_candidates (
    image_id,        -- The image.
    rank,            -- 1 for the nearest.
    other_image_id,  -- The candidate.
    evidence         -- As in `compared_pairs`.
) AS
SELECT
    image_id,
    row_number() OVER (
        PARTITION BY image_id ORDER BY probability DESC NULLS LAST, kind = 'refused', inliers DESC, other_image_id
    ) AS rank,
    other_image_id,
    evidence
FROM compared_pairs AS pair
WHERE (kind != 'refused' OR inliers > 0) AND NOT EXISTS (
    FROM object_members AS own JOIN object_members AS other USING (object_id)
    WHERE own.image_id = pair.image_id AND other.image_id = other_image_id
);

-- Each image that is in no object, with the reason in plain words.
CREATE VIEW lone_photos (
    image_id,  -- As in `images`.
    reason     -- A sentence.
) AS
SELECT image_id, CASE
    WHEN image_id IN (SELECT unnest(image_ids) FROM corrections WHERE kind = 'detach')
        THEN 'A correction took it out of its object.'
    WHEN image_id IN (SELECT unnest([image_id, other_image_id]) FROM corrections WHERE kind = 'separate')
        THEN 'A correction keeps it apart from what it resembles.'
    WHEN image_id IN (SELECT unnest(other_image_ids) FROM corrections WHERE kind = 'detach')
        THEN 'A correction took the other photos out of its object.'
    WHEN image_id IN (SELECT image_id FROM related_objects WHERE relation = 'shared background')
        THEN 'It shares only a background with other photos, and not its subject.'
    WHEN image_id IN (SELECT unnest([image_a, image_b]) FROM edges)
        THEN 'It matches other photos, but not well enough to be sure that they show the same thing.'
    WHEN image_id IN (SELECT unnest([image_id, other_image_id]) FROM corrections WHERE kind = 'unlink')
        THEN 'A correction unlinked it from a photo, and it matches no other.'
    WHEN image_id IN (SELECT unnest([image_a, image_b]) FROM links)
        THEN 'It resembles other photos, but too weakly to join them.'
    WHEN feature_count < 100 THEN 'It has too little detail to match, as a flat, blurred or tiny picture has.'
    ELSE 'It has no verified match among the photos that look most like it.'
END AS reason
FROM images ANTI JOIN object_members USING (image_id);
