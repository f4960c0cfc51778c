"""The `webkeep` command. It parses, calls the library and prints, and imports late to start quickly."""
