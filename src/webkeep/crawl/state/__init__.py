"""What a crawl learns as it goes, which changes what it does with later URLs."""
