-- The members to check first: those that weaker evidence joined to their object, then those with the fewest inliers.
SELECT object_id, min(member.path) AS path, min(parent.path) AS joined_to, joined_by, inliers
FROM object_members AS link
JOIN files AS member ON member.image_id = link.image_id
JOIN files AS parent ON parent.image_id = link.parent_id
LEFT JOIN edges ON image_a = least(link.image_id, parent_id) AND image_b = greatest(link.image_id, parent_id)
GROUP BY object_id, link.image_id, joined_by, inliers
ORDER BY inliers NULLS FIRST, path
LIMIT 50;
