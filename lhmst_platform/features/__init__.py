"""Stage 2: decode each image, and describe it by local features and visual words."""
