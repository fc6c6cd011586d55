-- The single-link clusters at another threshold, here 0.5, with no new sync.
SELECT cluster, count(*) AS size, list(image_id ORDER BY image_id) AS images
FROM (SELECT image_id, sum((distance IS NULL OR distance > 0.5)::INTEGER) OVER (ORDER BY position) AS cluster FROM dendrogram)
GROUP BY cluster
HAVING size > 1
ORDER BY size DESC, cluster;
