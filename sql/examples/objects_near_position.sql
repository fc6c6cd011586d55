-- The objects with a photo taken within 2 km of a position. One photo with GPS places its whole object.
WITH here AS (
    SELECT 48.8584 AS latitude, 2.2945 AS longitude
), distances AS (
    SELECT object_id, 2 * 6371 * asin(sqrt(least(1,
        sin(radians(photos.latitude - here.latitude) / 2) ^ 2
        + cos(radians(photos.latitude)) * cos(radians(here.latitude))
        * sin(radians(photos.longitude - here.longitude) / 2) ^ 2
    ))) AS km
    FROM photos, here
    WHERE photos.latitude IS NOT NULL
)
SELECT object_id, name, size, round(min(km), 2) AS km, iconic_path
FROM distances JOIN objects USING (object_id)
WHERE distances.km <= 2
GROUP BY ALL
ORDER BY km, object_id;
