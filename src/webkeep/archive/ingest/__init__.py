"""From WARC files to the catalog: importing, indexing and rebuilding."""
