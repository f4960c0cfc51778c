"""The browser's part in a crawl: which pages it opens, and what it is given for them."""
