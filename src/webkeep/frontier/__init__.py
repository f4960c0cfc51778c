"""What a crawl has met, what it has done, and what comes next.

All of it lives in the catalog, so a crawl of any size runs in flat memory and survives a kill.
"""
