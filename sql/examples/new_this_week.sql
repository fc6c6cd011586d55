-- The objects that are new or have gained images since Monday, in your time zone.
SELECT object_id, name, objects.size, bool_or(event = 'appeared') AS is_new, sum(gained) AS images_gained, iconic_path
FROM cluster_events
JOIN project ON clusterer = object_clusterer
JOIN objects ON object_id = cluster_id
WHERE happened_at >= date_trunc('week', now()) AND gained > 0
GROUP BY ALL
ORDER BY images_gained DESC, object_id;
