"""Immutable parts, and the manifest that lists them."""
