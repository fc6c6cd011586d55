-- What the gallery shows, as JSON. Every list is ordered, so that what did not change gives the same bytes again.

CREATE TEMPORARY MACRO longest_list() AS 1000;
CREATE TEMPORARY MACRO doubtful_below() AS 0.9;

CREATE TEMPORARY MACRO url_of(raw_path) AS replace(regexp_replace(hex(raw_path), '(..)', '%\1', 'g'), '%2F', '/');
CREATE TEMPORARY MACRO whole_pixels(region) AS TRY_CAST(flatten(region) AS BIGINT[]);

-- Among several roots, a path is shown under its root's name, or under the whole root where two share a name.
CREATE TEMPORARY TABLE shown_roots AS
SELECT root_id, root, CASE
    WHEN count(*) OVER () = 1 THEN ''
    WHEN count(*) OVER (PARTITION BY parse_filename(root)) = 1 THEN parse_filename(root) || '/'
    ELSE root || '/'
END AS prefix
FROM roots;

CREATE TEMPORARY VIEW shown_files AS
SELECT image_id AS image, prefix || path AS path, root_id AS root, raw_path FROM files JOIN shown_roots USING (root);

-- Each image, under the first of its files.
CREATE TEMPORARY TABLE shown AS
SELECT image, file.path, file.root, file.url, files, width, height, taken_at, batch, object
FROM images
JOIN (
    SELECT image, min({path: path, root: root, url: url_of(raw_path)}) AS file, count(*) AS files
    FROM shown_files GROUP BY image
) ON image = image_id
LEFT JOIN (SELECT image_id, min(object_id) AS object FROM object_members GROUP BY image_id) USING (image_id);

-- The pairs of images that a page shows side by side, by the list that they are in. `place` orders each list.
CREATE TEMPORARY TABLE pairs AS
WITH nearest AS (
    -- The order of `nearest_candidates`, which would rank the pairs of every image before it chose the lone ones.
    SELECT image_id, arg_min(
        {other: other_image_id, evidence: evidence},
        (-coalesce(probability, -1), kind = 'refused', -coalesce(inliers, -1), other_image_id), 3
    ) AS candidates
    FROM compared_pairs SEMI JOIN (SELECT image AS image_id FROM shown WHERE object IS NULL) USING (image_id)
    WHERE kind != 'refused' OR inliers > 0
    GROUP BY image_id
), wanted AS (
    SELECT 'member' AS list, image_id AS image, parent_id AS other, object_id AS place, joined_by AS words,
        confidence AS probability
    FROM object_members
    UNION ALL
    SELECT 'candidate', image_id, unnest(candidates).other, generate_subscripts(candidates, 1),
        unnest(candidates).evidence, NULL
    FROM nearest
    UNION ALL
    (SELECT 'merge', image_a, image_b, rank, NULL, probability FROM merge_candidates ORDER BY rank LIMIT longest_list())
), evidence AS (
    SELECT image_a, image_b, 0 AS weakness, 'edge' AS kind, inliers, distance, homography AS h, box_a AS box FROM edges
    UNION ALL
    SELECT image_a, image_b, if(homography IS NULL, 2, 1), kind, inliers, NULL, homography, box_a
    FROM links WHERE kind != 'edge'
), best AS (
    SELECT *, box[1]::DOUBLE AS x0, box[2]::DOUBLE AS y0, box[3]::DOUBLE AS x1, box[4]::DOUBLE AS y1
    FROM wanted LEFT JOIN evidence ON image_a = least(image, other) AND image_b = greatest(image, other)
    QUALIFY row_number() OVER (PARTITION BY list, image, other, place ORDER BY weakness) = 1
), regions AS (
    SELECT *,
        if(h IS NOT NULL, whole_pixels([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]), NULL) AS region_a,
        if(h IS NOT NULL, whole_pixels([
            map_point(h, x0, y0), map_point(h, x1, y0), map_point(h, x1, y1), map_point(h, x0, y1)
        ]), NULL) AS region_b
    FROM best
)
SELECT list, image, other, place, words, round(probability::DOUBLE, 3) AS probability, kind, inliers,
    round(distance, 3) AS distance,
    if(image = image_a, region_a, region_b) AS region, if(image = image_a, region_b, region_a) AS other_region
FROM regions;

CREATE TEMPORARY TABLE related AS
SELECT image_id AS image,
    list({image: other_image_id, object: object_id, relation: relation} ORDER BY relation, other_image_id) AS related
FROM related_objects GROUP BY image_id;

CREATE TEMPORARY TABLE events AS
SELECT batch, happened_at, {
    id: cluster_id, name: cluster_name, event: event, image: image, gained: gained, lost: lost, other: other_cluster_id
} AS shown_event, object
FROM cluster_events JOIN project ON clusterer = object_clusterer LEFT JOIN (SELECT image, object FROM shown) ON image = iconic_image_id;

CREATE TEMPORARY VIEW object_data AS
WITH members AS (
    SELECT place AS object_id, list(json_object(
        'image', image, 'path', path, 'root', root, 'url', url, 'files', files, 'width', width, 'height', height,
        'taken_at', taken_at, 'batch', batch, 'parent', other, 'kind', words, 'confidence', probability,
        'inliers', inliers, 'distance', distance, 'region', region, 'other_region', other_region, 'related', related
    ) ORDER BY path, image) AS members
    FROM pairs JOIN shown USING (image) LEFT JOIN related USING (image)
    WHERE list = 'member'
    GROUP BY place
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
)
SELECT object_id::VARCHAR AS subject, json_object('members', members, 'views', coalesce(views, [])) AS content
FROM members LEFT JOIN views USING (object_id);

-- The images in no object, in 16 files by the first digit of their ids.
CREATE TEMPORARY VIEW lone_data AS
WITH candidates AS (
    SELECT pairs.image, list(json_object(
        'image', other, 'path', path, 'width', width, 'height', height, 'object', object, 'evidence', words,
        'kind', kind, 'inliers', inliers, 'distance', distance, 'region', region, 'other_region', other_region
    ) ORDER BY place) AS candidates
    FROM pairs JOIN shown ON shown.image = other WHERE list = 'candidate' GROUP BY pairs.image
)
SELECT 'alone-' || image[1] AS subject, json_object('members', list(json_object(
    'image', image, 'path', path, 'root', root, 'url', url, 'files', files, 'width', width, 'height', height,
    'taken_at', taken_at, 'reason', reason, 'candidates', candidates, 'related', related
) ORDER BY image)) AS content
FROM shown JOIN lone_photos ON image_id = image LEFT JOIN candidates USING (image) LEFT JOIN related USING (image)
GROUP BY subject;

CREATE TEMPORARY VIEW review_data AS
WITH confirmed AS (
    SELECT unnest(image_ids || other_image_ids) AS image FROM corrections
    WHERE kind = 'merge' AND len(image_ids) = 1  -- longer lists hold stand-ins, which nobody confirmed
), doubtful AS (
    FROM pairs ANTI JOIN confirmed USING (image)
    WHERE list = 'member' AND words != 'correction' AND coalesce(probability < doubtful_below(), words != 'edge')
    ORDER BY probability, inliers NULLS FIRST, image LIMIT longest_list()
), questions AS (
    SELECT list, if(list = 'merge', place, probability) AS place, a.image, json_object(
        'a', a, 'b', b, 'probability', probability, 'kind', coalesce(kind, words), 'inliers', inliers,
        'distance', distance, 'region', region, 'other_region', other_region
    ) AS question, inliers
    FROM (FROM doubtful UNION ALL FROM pairs WHERE list = 'merge') AS pair
    JOIN shown AS a ON a.image = pair.image JOIN shown AS b ON b.image = pair.other
)
SELECT 'review' AS subject, json_object(
    'merges', coalesce(list(question ORDER BY place) FILTER (list = 'merge'), []),
    'members', coalesce(list(question ORDER BY place, inliers NULLS FIRST, image) FILTER (list = 'member'), [])
) AS content
FROM questions;

CREATE TEMPORARY VIEW history_data AS
WITH batch_events AS (
    SELECT batch, count(*) AS event_count,
        arg_min(shown_event, (-shown_event.gained - shown_event.lost, shown_event.id), longest_list()) AS events
    FROM events GROUP BY batch
), batch_files AS (
    SELECT batch, min([change, coalesce(prefix, root || '/') || path, image], longest_list()) AS files
    FROM batch_changes LEFT JOIN shown_roots USING (root) LEFT JOIN (SELECT image FROM shown) ON image = image_id
    GROUP BY batch
), last_events AS (
    SELECT arg_max_null((shown_event, object), happened_at) AS last FROM events
    ANTI JOIN objects ON object_id = shown_event.id GROUP BY shown_event.id
)
SELECT 'batch-' || batch AS subject, json_object(
    'events', coalesce(events, []), 'event_count', coalesce(event_count, 0), 'files', coalesce(files, [])
) AS content
FROM batches LEFT JOIN batch_events USING (batch) LEFT JOIN batch_files USING (batch)
UNION ALL
SELECT 'batches', to_json(coalesce(list({
    batch: batch, time: epoch_ms(recorded_at), added: added, changed: changed, moved: moved, removed: removed
} ORDER BY batch DESC), []))
FROM batches
UNION ALL
SELECT 'former', to_json(coalesce(list({
    id: last[1].id, name: last[1].name, "into": last[1].other, home: last[2]
} ORDER BY last[1].id), []))
FROM last_events
UNION ALL
SELECT 'corrections', json_object(
    'corrections', (
        SELECT coalesce(list({
            id: correction_id, kind: kind, name: name,
            images: if(kind = 'detach', image_ids, list_filter([image_id, other_image_id], lambda id: id IS NOT NULL))
        } ORDER BY rowid DESC), [])
        FROM corrections
    ),
    'events', (
        SELECT coalesce(arg_max(shown_event, (happened_at, shown_event.id), longest_list()), [])
        FROM events WHERE batch IS NULL
    )
);

CREATE TEMPORARY VIEW curation_data AS
WITH copies AS (
    SELECT group_id, sum(size) FILTER (NOT is_best) AS spare, list({
        path: prefix || file.path, image: image, object: object, size: size, width: file.width, height: file.height
    } ORDER BY is_best DESC, size DESC, root_id, file.path) AS files
    FROM duplicate_files AS file JOIN shown_roots USING (root) JOIN shown ON image = image_id GROUP BY group_id
)
SELECT 'duplicates' AS subject, to_json(coalesce(list(files ORDER BY spare DESC, group_id), [])) AS content FROM copies
UNION ALL
SELECT 'audit', to_json(coalesce(list({
    label: label, likely_label: likely_label, votes: votes,
    photo: {path: prefix || suspect.path, image: image_id, object: object_id},
    example: {path: example.path, image: example.image, object: example.object}
} ORDER BY suspicion DESC, votes DESC, root_id, suspect.path), []))
FROM suspect_labels AS suspect JOIN shown_roots USING (root) JOIN shown AS example ON example.image = example_image_id;

CREATE TEMPORARY VIEW gallery_data AS
FROM object_data
UNION ALL FROM lone_data
UNION ALL FROM review_data
UNION ALL FROM history_data
UNION ALL FROM curation_data
UNION ALL
SELECT 'photos', to_json(coalesce(list(json_array(file.path, image, object) ORDER BY file.path, image), []))
FROM shown_files AS file JOIN shown USING (image)
UNION ALL
SELECT 'skipped', to_json(coalesce(list([prefix || path, reason] ORDER BY root_id, path), []))
FROM skipped_files JOIN shown_roots USING (root);

CREATE TEMPORARY VIEW gallery_overview AS
SELECT json_object(
    'objects', coalesce(list({
        id: object_id, name: name, size: size, iconic: iconic_image_id, path: iconic_path, event: event, others: others
    } ORDER BY size DESC, object_id), []),
    'memberships', coalesce(sum(size), 0),
    'images', (SELECT count(*) FROM images),
    'grouped', (SELECT count(object) FROM shown),
    'skipped', (SELECT count(*) FROM skipped_files),
    'labels', (SELECT count(*) FROM labels),
    'last_batch', (SELECT max(batch) FROM batches),
    'doubtful_below', doubtful_below()
)
FROM objects
LEFT JOIN (
    SELECT shown_event.id AS object_id, arg_max(shown_event.event, happened_at) AS event
    FROM events WHERE batch = (SELECT max(batch) FROM batches) GROUP BY ALL
) USING (object_id)
LEFT JOIN (
    SELECT object_id, min(image_id, 4) AS others
    FROM object_members JOIN objects USING (object_id) WHERE image_id != iconic_image_id GROUP BY object_id
) USING (object_id);
