"""Overlap, components, spanning trees and Iconoid Shift, on arrays and with no project."""
