"""The folders inside a project that runs write and tidy."""

STORE_FOLDER = "store"
RESULTS_FOLDER = "results"
GALLERY_FOLDER = "gallery"
