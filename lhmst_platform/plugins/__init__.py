"""What outside packages extend: tree strategies, clusterers, edge filters and embedders."""
