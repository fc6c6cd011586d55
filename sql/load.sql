-- Fills the tables from those of the project's store, where image ids are integers. Each of those is `stored_NAME`.

CREATE TEMPORARY MACRO id(number) AS lower(to_base(number, 16, 16));

INSERT INTO roots SELECT root_id, root, away FROM stored_roots WHERE NOT dropped;

INSERT INTO former_ids
SELECT id(former_id), id(image_id) FROM stored_former_ids WHERE former_id NOT IN (SELECT image_id FROM stored_images);

INSERT INTO files
SELECT path, id(image_id), size, nullif(raw_path, encode(path)), root
FROM stored_files JOIN roots USING (root_id) SEMI JOIN stored_images USING (image_id) ORDER BY root_id, path;

INSERT INTO skipped_files
SELECT path, coalesce(file.reason, image.reason) AS cause, root
FROM stored_files AS file JOIN roots USING (root_id) LEFT JOIN stored_undecodable AS image USING (image_id)
WHERE cause IS NOT NULL ORDER BY root_id, path;

INSERT INTO images
SELECT id(image_id), width, height, taken_at, latitude, longitude, batch, feature_count, frames
FROM stored_images LEFT JOIN stored_frames USING (image_id)
LEFT JOIN (SELECT image_id, min(batch) AS batch FROM stored_files GROUP BY ALL) USING (image_id)
ORDER BY image_id;

INSERT INTO edges
SELECT id(image_a), id(image_b), inliers, distance, homography, box_a, box_b, agreement
FROM stored_edges LEFT JOIN (SELECT image_a, image_b, agreement FROM stored_links) USING (image_a, image_b)
ORDER BY image_a, image_b;

INSERT INTO links
SELECT id(image_a), id(image_b), kind, 1 / (1 + exp(-odds)), inliers, agreement, homography, box_a, box_b FROM stored_links;

INSERT INTO refused_pairs SELECT id(image_a), id(image_b), inliers, reason FROM stored_refused_pairs;

INSERT INTO duplicates SELECT id(group_id), id(image_id), image_id = group_id FROM stored_duplicates;

INSERT INTO labels
SELECT path, id(image_id), label, root FROM stored_file_labels JOIN roots USING (root_id) SEMI JOIN stored_images USING (image_id);

INSERT INTO forest SELECT id(tree_id), id(parent_id), id(child_id), distance FROM stored_forest;

INSERT INTO dendrogram SELECT position, id(image_id), distance FROM stored_dendrogram ORDER BY position;

INSERT INTO clusters SELECT clusterer, cluster_id, id(iconic_image_id), size, name FROM stored_clusters;

INSERT INTO cluster_members
SELECT clusterer, cluster_id, id(image_id), id(parent_id), joined_by, confidence FROM stored_cluster_members;

-- The best link between two objects or lone images speaks for them.
INSERT INTO merge_candidates
WITH homes AS (
    SELECT image_id, min(cluster_id) AS object_id
    FROM stored_cluster_members JOIN stored_project ON clusterer = object_clusterer GROUP BY image_id
), best AS (
    SELECT image_a, image_b, a.object_id AS object_a, b.object_id AS object_b, odds,
        coalesce(-a.object_id, image_a) AS thing_a, coalesce(-b.object_id, image_b) AS thing_b
    FROM stored_links LEFT JOIN homes AS a ON a.image_id = image_a LEFT JOIN homes AS b ON b.image_id = image_b
    WHERE odds > -2.5 AND thing_a != thing_b
    QUALIFY row_number() OVER (
        PARTITION BY least(thing_a, thing_b), greatest(thing_a, thing_b) ORDER BY odds DESC, image_a, image_b
    ) = 1
)
SELECT row_number() OVER (ORDER BY odds DESC, image_a, image_b) AS rank,
    id(image_a), id(image_b), object_a, object_b, 1 / (1 + exp(-odds))
FROM best ORDER BY rank;

INSERT INTO related_objects
WITH homes AS (
    SELECT image_id, width, height, object_id, coalesce(-object_id, image_id) AS thing
    FROM stored_images LEFT JOIN (
        SELECT image_id, min(cluster_id) AS object_id
        FROM stored_cluster_members JOIN stored_project ON clusterer = object_clusterer GROUP BY image_id
    ) USING (image_id)
), shared AS (
    SELECT image_a AS own_id, image_b AS other_id, box_a AS own_box, box_b AS box, inliers FROM stored_links WHERE is_shared_surface
    UNION ALL
    SELECT image_b, image_a, box_b, box_a, inliers FROM stored_links WHERE is_shared_surface
)
SELECT id(own_id), other.object_id, id(other_id), if(
    other.width / 2 BETWEEN box[1] AND box[3] AND other.height / 2 BETWEEN box[2] AND box[4]
    AND (own_box[3] - own_box[1]) * (own_box[4] - own_box[2]) / own.width / own.height < 0.5,
    'second object', 'shared background'
)
FROM shared JOIN homes AS own ON own.image_id = own_id JOIN homes AS other ON other.image_id = other_id
WHERE own.thing != other.thing
QUALIFY row_number() OVER (PARTITION BY own_id, other.thing ORDER BY inliers DESC, other_id) = 1
ORDER BY own_id, other_id;

INSERT INTO cluster_events BY NAME
SELECT * REPLACE (id(iconic_image_id) AS iconic_image_id, coalesce(cause, if(batch IS NULL, 'correction', 'batch')) AS cause)
FROM stored_cluster_events;

INSERT INTO metrics SELECT run_id, clusterer, name, value FROM stored_run_metrics;

INSERT INTO corrections
SELECT
    kind,
    first(id(image_id) ORDER BY is_gone, position) FILTER (side = 0),
    first(id(image_id) ORDER BY side, is_gone, position) FILTER (side > 0),
    name,
    correction_id,
    list(id(image_id) ORDER BY position) FILTER (side = 0),
    coalesce(list(id(image_id) ORDER BY position) FILTER (side > 0), [])
FROM (SELECT *, image_id NOT IN (SELECT image_id FROM stored_images) AS is_gone FROM stored_applied_corrections)
GROUP BY correction_id, kind, name ORDER BY min(position);

-- What a person has kept apart is not offered again.
DELETE FROM merge_candidates WHERE object_a = object_b OR rank IN (
    WITH ends AS (
        SELECT correction_id, side, coalesce(cluster_id::VARCHAR, id(image_id)) AS thing
        FROM stored_applied_corrections LEFT JOIN (
            SELECT image_id, cluster_id FROM stored_cluster_members JOIN stored_project ON clusterer = object_clusterer
        ) USING (image_id)
        WHERE kind IN ('detach', 'separate')
        GROUP BY ALL
    )
    SELECT rank FROM merge_candidates
    JOIN ends AS a ON a.thing = coalesce(object_a::VARCHAR, image_a)
    JOIN ends AS b ON b.thing = coalesce(object_b::VARCHAR, image_b) AND b.correction_id = a.correction_id
    WHERE (a.side = 0) != (b.side = 0)
);

INSERT INTO batches SELECT batch, recorded_at, added, changed, moved, removed FROM stored_batches;

INSERT INTO batch_changes
SELECT batch, change, path, id(image_id), old_path, id(old_image_id), new.root, old.root
FROM (SELECT *, row_number() OVER () AS position FROM stored_batch_changes) AS changes
JOIN stored_roots AS new ON new.root_id = changes.root_id LEFT JOIN stored_roots AS old ON old.root_id = old_root_id
ORDER BY position;

-- The maps become JSON, since DuckDB 1.0 cannot read a column of empty maps that DuckDB 2 wrote.
INSERT INTO runs BY NAME
SELECT
    *,
    coalesce(list_sum(map_values(stage_seconds)), 0) AS seconds,
    coalesce(counters['images_extracted'], 0) AS images_extracted,
    coalesce(counters['images_embedded'], 0) AS images_embedded,
    coalesce(counters['images_queried'], 0) AS images_queried,
    coalesce(counters['pairs_verified'], 0) AS pairs_verified,
    coalesce(counters['trees_grown'], 0) AS trees_grown
FROM stored_runs;

INSERT INTO project BY NAME FROM stored_project;
