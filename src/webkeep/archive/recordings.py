"""Tells the recordings of a person's own browsing from crawls, by their names."""

RECORDING = "record-"


def is_a_recording(crawl: str | None) -> bool:
    return (crawl or "").startswith(RECORDING)
