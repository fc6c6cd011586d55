"""Find the objects and landmarks in a photo collection, and keep the answer current."""
