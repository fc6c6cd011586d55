"""IQ-means: k-means for very many vectors and clusters."""
