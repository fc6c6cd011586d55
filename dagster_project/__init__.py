"""Dagster definitions: thin calls into lhmst_platform."""
