-- The edges that join two different objects, which mostly come from photos that show both.
SELECT a.object_id AS object_a, b.object_id AS object_b, min(a.path) AS path_a, min(b.path) AS path_b, inliers
FROM edges JOIN photos AS a ON a.image_id = image_a JOIN photos AS b ON b.image_id = image_b
WHERE a.object_id != b.object_id
GROUP BY object_a, object_b, image_a, image_b, inliers
ORDER BY inliers DESC, path_a, path_b;
