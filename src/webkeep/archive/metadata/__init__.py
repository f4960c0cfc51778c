"""The records that webkeep writes about captures. Being records, they outlast the catalog."""
