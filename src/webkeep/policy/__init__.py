"""Decisions, each with its reason. Nothing here does I/O or reads a clock."""
