-- Pairs of different images whose match covers at least 80% of both: resized copies, light crops and bursts.
SELECT min(a.path) AS path_a, min(b.path) AS path_b, inliers, round(1 - distance, 2) AS overlap
FROM edges JOIN files AS a ON a.image_id = image_a JOIN files AS b ON b.image_id = image_b
WHERE distance <= 0.2
GROUP BY image_a, image_b, inliers, distance
ORDER BY distance, path_a, path_b;
