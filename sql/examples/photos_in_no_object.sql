-- The photos that are in no object, those with the fewest features first: flat and blurred ones lead the list.
SELECT path, feature_count FROM photos JOIN features USING (image_id) WHERE object_id IS NULL ORDER BY feature_count, path;
