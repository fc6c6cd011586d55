"""Stage 6: measures of the clusters, with labels and without."""
