-- The work and time of each run, beside the size of the newest batch that it included.
SELECT run_id, batch, added, removed, images_extracted, pairs_verified, trees_grown, round(seconds, 1) AS seconds
FROM runs LEFT JOIN batches USING (batch)
ORDER BY run_id;
