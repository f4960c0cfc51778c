"""The WARC format (ISO 28500): making records and reading them back. It knows nothing of catalogs."""
