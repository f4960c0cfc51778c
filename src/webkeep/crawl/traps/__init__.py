"""Finds the patterns of URLs that never end, and parks them."""
