"""Stage 7: the results database and the gallery."""
