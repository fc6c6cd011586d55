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
