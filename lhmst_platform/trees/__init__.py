"""Stage 4: spanning trees of the matching graph."""
