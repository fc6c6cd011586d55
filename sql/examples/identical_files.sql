-- Files with the same picture data, and the space that the extra ones take. Their metadata may differ.
SELECT list(path ORDER BY path) AS paths, sum(size) - max(size) AS extra_bytes
FROM files
GROUP BY image_id
HAVING count(*) > 1
ORDER BY extra_bytes DESC, paths;
