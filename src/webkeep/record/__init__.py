"""Records what a person browses."""
