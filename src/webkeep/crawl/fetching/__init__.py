"""Gets the answer for one URL, and makes sure that it is the site's own."""
