"""The settings of a test's crawl, unless it says otherwise: no browser, and no waiting."""

QUICK = {"browser": "never", "mobile": "never", "max_rate": 0, "retry_wait": 0.01}
