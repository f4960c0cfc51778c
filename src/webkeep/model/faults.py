"""What may spoil a rendering once and not the next time, in the words of the crawl's reports."""

CRASHED_BROWSER = "it crashed the browser"
CRASHED_TAB = "it crashed its tab"
CRASHED_PARSER = "it crashed or stalled the parser"
FAILED_REQUEST = "something that it asked for failed"

PASSING = (CRASHED_BROWSER, CRASHED_TAB, CRASHED_PARSER, FAILED_REQUEST)
"""Resuming renders such a page again."""
