-- The twenty objects with the most images.
SELECT object_id, name, size, iconic_path FROM objects ORDER BY size DESC, object_id LIMIT 20;
