"""Knows a framed page that is nothing but a video player."""

import re

from webkeep.extract.document import Document
from webkeep.extract.text import lines_of

_OF_A_VIDEO_HOST = re.compile(
    r"youtube(?:-nocookie)?\.com/(?:embed|v)/|//(?:players?|video|fast\.wistia)\.|dailymotion\.com/(?:embed|player)"
    r"|/videos?/embed/|/embed/videos?/|plugins/video|(?:archive\.org|rumble\.com|loom\.com|ted\.com)/(?:embed|talks)/"
    r"|kaltura|panopto|mediadelivery|cloudflarestream"
).search
_NAMES_A_VIDEO = re.compile(rb"\.(?:mp4|m4v|webm|ogv|m3u8|mpd)\b|og:video|VideoObject").search
_SPEAKS_OF_PLAYING = re.compile(rb"(?i)player|video").search
_PLAYS_BY_ITSELF = re.compile(rb"(?i)<(?:video|source)\s[^<>]*(?<![\w-])src=").search
_MOST_TEXT = 400


def is_a_player(document: Document) -> bool:
    """False for a plain <video> element, whose file is captured and plays without help."""
    content = document.content
    has_a_video = _NAMES_A_VIDEO(content) and _SPEAKS_OF_PLAYING(document.url.encode() + content)
    if _PLAYS_BY_ITSELF(content) or not (has_a_video or _OF_A_VIDEO_HOST(document.url)):
        return False
    return sum(map(len, lines_of(document, "text/html"))) <= _MOST_TEXT
