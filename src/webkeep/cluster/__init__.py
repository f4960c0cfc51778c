"""Runs crawls on many machines. Each node has the same engine as one machine, on stores that it shares.

    client        hands a crawl to the cluster, and follows it
    service       is the process of `webkeep worker`: it joins the cluster, and joins again after an outage
    jobs          are what Procrastinate runs: leases, reviews, and the coordinator's and the janitor's rounds
    coordinator   keeps jobs queued for the work in the frontier, and moves each run from stage to stage
    node, run     are the thread on which a node crawls, and its part in one run
    store         is the `CrawlStore` in PostgreSQL. It holds records until `uploads` can store a WARC file.
    shared_state  passes the crawl's facts on, and `politeness` and `quota` keep its limits across the nodes

Everything that a node holds carries its id, and counts only while its `membership` lasts.
"""
