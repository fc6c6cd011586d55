"""The size of the Paris collection in Kontogianni, Mathias and Leibe's experiments."""

IMAGES = 500_000
CLUSTERED_IMAGES = 73_000
SEEDS = 477
