-- Fills the tables from those of the project's store, where image ids are integers. Each of those is `stored_NAME`.

CREATE TEMPORARY MACRO id(number) AS lower(lpad(hex(number), 16, '0'));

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
SELECT id(image_a), id(image_b), inliers, distance, homography, box_a, box_b, NULL FROM stored_edges;

INSERT INTO refused_pairs SELECT id(image_a), id(image_b), inliers, reason FROM stored_refused_pairs;

INSERT INTO duplicates SELECT id(group_id), id(image_id), image_id = group_id FROM stored_duplicates;

INSERT INTO labels
SELECT path, id(image_id), label, root FROM stored_file_labels JOIN roots USING (root_id) SEMI JOIN stored_images USING (image_id);

INSERT INTO forest SELECT id(tree_id), id(parent_id), id(child_id), distance FROM stored_forest;

INSERT INTO dendrogram SELECT position, id(image_id), distance FROM stored_dendrogram ORDER BY position;

INSERT INTO clusters SELECT clusterer, cluster_id, id(iconic_image_id), size, name FROM stored_clusters;

INSERT INTO cluster_members
SELECT clusterer, cluster_id, id(image_id), id(parent_id), joined_by, NULL FROM stored_cluster_members;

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
