"""The videos behind embedded players."""
