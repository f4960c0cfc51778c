"""The crawl's engine, which is the same on one machine and on each node of a cluster.

    scheduler    takes a URL from the store when its host is ready, and asks `admission` once more
    fetching     gets its answer
    pipeline     batches answers, and has `parsing` find their links and pack their records
    disposition  turns a batch into outcomes, pages to render, and `candidates` that `admission` has judged
    engine       commits that to the store, and tells the scheduler what is new

`engine` also makes all these parts and shuts them down. `local` runs one on a single machine.
"""
