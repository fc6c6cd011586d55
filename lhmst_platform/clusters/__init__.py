"""Stage 5: groups of images, and an iconic image for each."""
