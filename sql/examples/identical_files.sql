-- Files with the same bytes, and the space that the extra ones take.
SELECT list(path ORDER BY path) AS paths, sum(size) - max(size) AS extra_bytes
FROM files
GROUP BY image_id
HAVING count(*) > 1
ORDER BY extra_bytes DESC, paths;
