-- What the gallery shows, as JSON. Every list is ordered, so that what did not change gives the same bytes again.

CREATE TEMPORARY MACRO url_of(raw_path) AS replace(regexp_replace(hex(raw_path), '(..)', '%\1', 'g'), '%2F', '/');
CREATE TEMPORARY MACRO whole_pixels(region) AS flatten(region)::BIGINT[];

CREATE TEMPORARY VIEW last_batch AS SELECT max(batch) AS batch FROM batches;

-- The last event of each object since the last batch, be it the batch's own or a later correction's.
CREATE TEMPORARY TABLE recent_events AS
SELECT cluster_id AS id, event, iconic_image_id AS image, gained, lost, other_cluster_id AS other
FROM cluster_events JOIN project ON clusterer = object_clusterer
WHERE happened_at >= (SELECT max(recorded_at) FROM batches)
QUALIFY row_number() OVER (PARTITION BY cluster_id ORDER BY happened_at DESC) = 1;

CREATE TEMPORARY VIEW gallery_data AS
WITH image_files AS (
    SELECT image_id, min(path) AS path, url_of(arg_min_null(raw_path, path)) AS url, count(*) AS files
    FROM files GROUP BY image_id
), members AS (
    SELECT object_id, list(json_object(
        'image', image_id, 'path', path, 'url', url, 'files', files, 'width', width, 'height', height,
        'taken_at', taken_at, 'batch', batch, 'parent', parent_id, 'joined_by', joined_by,
        'inliers', inliers, 'distance', round(distance, 3),
        'region', whole_pixels(if(image_id = image_a, region_a, region_b)),
        'parent_region', whole_pixels(if(image_id = image_a, region_b, region_a))
    ) ORDER BY path) AS members
    FROM object_members JOIN images USING (image_id) JOIN image_files USING (image_id)
    LEFT JOIN edge_regions ON image_a = least(image_id, parent_id) AND image_b = greatest(image_id, parent_id)
    GROUP BY object_id
), view_members AS (
    -- A view belongs to the object that holds its iconic image, and is shown with that object's images only.
    SELECT home.object_id, iconic_image_id AS iconic, list(member.image_id ORDER BY member.image_id) AS images
    FROM clusters
    JOIN cluster_members AS member USING (clusterer, cluster_id)
    JOIN object_members AS home ON home.image_id = iconic_image_id
    SEMI JOIN object_members AS own ON own.image_id = member.image_id AND own.object_id = home.object_id
    WHERE clusterer = 'iconoid_shift'
    GROUP BY ALL
), views AS (
    SELECT object_id, list({iconic: iconic, images: images} ORDER BY len(images) DESC, iconic) AS views
    FROM view_members GROUP BY object_id
), last_changes AS (
    SELECT change, path FROM batch_changes JOIN last_batch USING (batch)
)
SELECT object_id::VARCHAR AS subject, json_object('members', members, 'views', coalesce(views, [])) AS content
FROM members LEFT JOIN views USING (object_id)
UNION ALL
SELECT 'photos', to_json(coalesce(list(json_array(path, image_id, object_id, url_of(raw_path)) ORDER BY path), []))
FROM photo_objects JOIN files USING (path)
UNION ALL
SELECT 'skipped', to_json(coalesce(list([path, reason] ORDER BY path), [])) FROM skipped_files
UNION ALL
SELECT 'changes', json_object(
    'batches', (
        SELECT coalesce(list({
            batch: batch, time: epoch_ms(recorded_at), added: added, changed: changed, moved: moved, removed: removed
        } ORDER BY batch DESC), []) FROM batches
    ),
    'events', (SELECT coalesce(list(recent ORDER BY gained + lost DESC, id), []) FROM recent_events AS recent),
    'files', (SELECT coalesce(min([change, path], 1000), []) FROM last_changes),
    'file_count', (SELECT count(*) FROM last_changes)
);

CREATE TEMPORARY VIEW gallery_overview AS
SELECT json_object(
    'objects', coalesce(list({
        id: object_id, name: name, size: size, iconic: iconic_image_id, path: iconic_path, event: event,
        others: others
    } ORDER BY size DESC, object_id), []),
    'images', (SELECT count(*) FROM images),
    'grouped', (SELECT count(DISTINCT image_id) FROM object_members),
    'last_batch', (FROM last_batch)
)
FROM objects
LEFT JOIN recent_events ON id = object_id
LEFT JOIN (
    SELECT object_id, min(image_id, 4) AS others
    FROM object_members JOIN objects USING (object_id) WHERE image_id != iconic_image_id GROUP BY object_id
) USING (object_id);
