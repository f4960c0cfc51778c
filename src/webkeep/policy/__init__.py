"""Decisions, each with its reason. Nothing here reads a clock, or any file but a block list."""
