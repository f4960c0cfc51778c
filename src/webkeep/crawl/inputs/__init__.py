"""What the user gives a crawl: seeds, flows and logins."""
