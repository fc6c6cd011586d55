"""The static gallery: one page, and the data files that it loads as they are needed."""
