"""A worker of a cluster. It runs the same crawler as one machine does, on ground that it shares.

    service     joins the cluster, and joins again after an outage
    jobs        what Procrastinate runs: turns, reviews, and the steward's and the janitor's rounds
    steward     keeps jobs queued for the work in the frontier, and moves each run from stage to stage
    stint       this worker's part in one run: its turns, and the crawler that works them
    sealing     holds records until a WARC file is due, stores that, and only then marks its URLs done
    janitor     frees whatever is held in the name of a worker that is gone

Everything that a worker holds carries its id, and counts only while its row in `members` lasts.
"""
