"""Removes pages from an archive: those that the user names, or those that its quota has no room for."""
