"""Does the copy work? Checks the records, and opens pages in a browser that can reach only the archive."""
