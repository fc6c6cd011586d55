"""Stage 7: the results database, the gallery and exports."""
