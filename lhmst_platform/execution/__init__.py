"""Where a run's work is done, and how runs keep out of each other's way."""
