"""Why a page was spoilt or a request held back, in the words of the crawl's reports."""

from enum import StrEnum

CRASHED_BROWSER = "it crashed the browser"
CRASHED_TAB = "it crashed its tab"
CRASHED_PARSER = "it crashed or stalled the parser"
FAILED_REQUEST = "one of its requests failed"
UNFINISHED_MAP = "the crawl stopped before its map was fetched"
TOO_MANY_TILES = "its maps have more tiles than --max-tiles"
NEEDS_VIDEO_EXTRA = "a video player, and webkeep[video] is not installed"
NO_VIDEO = "a video player whose video was not found"

PASSING = (CRASHED_BROWSER, CRASHED_TAB, CRASHED_PARSER, FAILED_REQUEST, UNFINISHED_MAP)
"""These may not happen the next time, so resuming renders such a page again."""


class Substitute(StrEnum):
    """What a site sent in place of a page."""

    BLOCK_PAGE = "the site sent a block page"
    SIGN_IN = "the site asks to sign in"
    SAME_PAGE = "the site sent the same short page for several URLs"


class Hazard(StrEnum):
    LOGS_OUT = "it would log out"
    DELETES = "it would delete something"
    ACTS = "it would act in the reader's name"
    EDITS = "it would open an edit form"
    HAS_TOKEN = "it carries an action token"
    CHANGES = "its method would change something"
    FORM = "it would submit a POST form"
    UNPROVEN_POST = "a POST with no sign that it only reads"
