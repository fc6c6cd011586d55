"""Pictures, local features, the Hamming index and spatial verification, on arrays and with no project."""
