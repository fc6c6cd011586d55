"""Stage 3: retrieve similar images, and verify them into the edges of the matching graph."""
