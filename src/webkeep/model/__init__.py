"""The values that the other packages hand to each other. Nothing here decides anything."""
