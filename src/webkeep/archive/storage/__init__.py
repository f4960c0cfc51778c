"""Where an archive's files lie, who may write them, and how much room they take."""
