"""What is derived from the captures for readers, and can always be made again."""
