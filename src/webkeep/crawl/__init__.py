"""The crawl. One URL's way through it:

    scheduler   takes it from the frontier when its host is ready, and fetches it
    pipeline    batches the answer to a worker process, which finds its links and packs its records
    follower    judges the outcome, and turns the links into leads
    pipeline    writes the records, then commits captures, leads and outcomes together

`run` wires these up and decides when to stop. `session` gives a run its archive, and `job` is the
face that all this shows to the library's users.
"""
