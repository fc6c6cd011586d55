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
    is_iconic   -- Whether the file holds its object's iconic image.
) AS
SELECT path, object_id, coalesce(image_id = iconic_image_id, false) AS is_iconic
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
    batch       -- As in `images`.
) AS
SELECT path, image_id, object_id, name, is_iconic, width, height, taken_at, latitude, longitude, batch
FROM photo_objects JOIN files USING (path) JOIN images USING (image_id) LEFT JOIN objects USING (object_id);

-- Each file that shares its exposure with another file.
CREATE VIEW duplicate_files (
    group_id,  -- As in `duplicates`; for identical files with no other copy, their image.
    path,      -- As in `files`.
    image_id,  -- As in `files`.
    size,      -- As in `files`.
    width,     -- As in `images`.
    height,    -- As in `images`.
    is_best    -- True for one file of each group: the largest of its best image, and then the shortest path.
) AS
SELECT
    coalesce(group_id, image_id) AS group_id, path, image_id, size, width, height,
    row_number() OVER (copies ORDER BY duplicates.is_best DESC, size DESC, length(path), path) = 1 AS is_best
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
    example_image_id  -- One of those images.
) AS
WITH weighed AS (SELECT *, weight / sum(weight) OVER (PARTITION BY image_id) AS share FROM label_votes)
SELECT
    path, labels.image_id, labels.label, rival.label AS likely_label, round(rival.share, 6) AS suspicion, rival.votes,
    object_id, rival.example_image_id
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

-- The matched region of each edge, as four [x, y] corners in upright full-size pixels.
CREATE VIEW edge_regions (
    image_a,   -- As in `edges`.
    image_b,   -- As in `edges`.
    inliers,   -- As in `edges`.
    distance,  -- As in `edges`.
    region_a,  -- The box around the inliers in a.
    region_b   -- Where that box falls in b.
) AS
SELECT
    image_a, image_b, inliers, distance,
    [[x0, y0], [x1, y0], [x1, y1], [x0, y1]] AS region_a,
    [map_point(h, x0, y0), map_point(h, x1, y0), map_point(h, x1, y1), map_point(h, x0, y1)] AS region_b
FROM (
    SELECT *, homography AS h,
        box_a[1]::DOUBLE AS x0, box_a[2]::DOUBLE AS y0, box_a[3]::DOUBLE AS x1, box_a[4]::DOUBLE AS y1
    FROM edges
);
