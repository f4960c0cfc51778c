"""Spares a later crawl the work that an earlier one has done."""
