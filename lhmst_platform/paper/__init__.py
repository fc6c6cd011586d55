"""The experiments of the LH-MST paper: its measures, a simulated city to take them on, and the report."""
