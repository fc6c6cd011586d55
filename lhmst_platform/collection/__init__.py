"""Stage 1: which files exist, which image each holds, and the log of batches."""
