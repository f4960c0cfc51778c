"""What a crawl has met, what it has done, and what comes next.

All of it lives in the catalog, so a crawl of any size runs in flat memory and survives a kill. `store` is
the contract, `sqlite` keeps it on one machine, and `cluster.store` keeps it on many.
"""
