"""Finds out which pages have a version for phones, and has the crawl fetch it."""
