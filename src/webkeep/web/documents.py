"""What a replayed frame is shown, where that is more than its capture as it was stored."""

import json
import re
from itertools import chain
from urllib.parse import quote

from starlette.responses import HTMLResponse, Response

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.frontier.history import History
from webkeep.frontier.why import why_missing
from webkeep.model.devices import ANDROID, DESKTOP
from webkeep.model.errors import UsageError
from webkeep.model.headers import Headers
from webkeep.replay.answer import Answer
from webkeep.replay.cookies import cookies_for_scripts
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import similar_urls
from webkeep.replay.searchbox import searched_words
from webkeep.web.context import Call
from webkeep.web.policies import RAW_POLICY
from webkeep.web.render import fill

_FRAMEABLE = re.compile(
    r"text/(?!csv|calendar)|image/|audio/|video/|application/(.*\+)?(json|xml|(x-)?javascript)$|$"
)
_MISREAD = re.compile(
    rb"<(script|style|textarea)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)"
    rb"""|(<embed\b(?:[^<>"']|"[^"<]*"|'[^'<]*')*+)>|(\starget=["']?)_parent\b""",
    re.IGNORECASE | re.DOTALL,
)
_LARGEST_MENDED = 16_000_000
_INDEXING_PATIENCE = 5


def can_be_framed(capture: Capture) -> bool:
    """Browsers show no PDF in a sandboxed frame, and would save other files without a word."""
    return bool(capture.location) or _FRAMEABLE.match(capture.media_type) is not None


def fit_for_wabac(capture: Capture, answered: Answer) -> Answer:
    """wabac turns `<embed>` into an unclosed frame, and aims a lower-case `_parent` at the top window."""
    if "html" not in capture.media_type or capture.size > _LARGEST_MENDED or answered.status == 206:
        return answered

    def mended(match: re.Match[bytes]) -> bytes:
        if match[2]:
            return re.sub(rb"""(?<=[\s"'])/$""", b"", match[2]) + b"></embed>"
        return match[3] + b"_PARENT" if match[3] else match[0]

    chunks, start = iter(answered.body), bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) > _LARGEST_MENDED:
            return answered._replace(body=chain([bytes(start)], chunks))
    is_affected = b"_parent" in start or b"<embed" in start.lower()
    return answered._replace(framing={}, body=[_MISREAD.sub(mended, start) if is_affected else bytes(start)])


def for_its_scripts(archive: Archive, wanted: Wanted, capture: Capture, is_still: bool) -> dict[str, str]:
    """The header that `page/start.js` reads. A recording's screen is most likely the reader's own."""
    home = urls.origin_of(capture.url) + "/"
    first = Matcher(archive).find(Wanted(home, wanted.when, snapshot=wanted.snapshot))
    told = {
        "cookies": cookies_for_scripts(Headers(archive.head(capture))),
        "firstCookies": cookies_for_scripts(Headers(archive.head(first)))
        if first and first != capture
        else [],
        "density": None if capture.is_recorded else 1,
        "isStill": is_still,
        "userAgent": (ANDROID if wanted.device else DESKTOP).user_agent.partition(" (compatible")[0],
    }
    return {"X-Wabac-Preset-Cookie": as_a_header(told)}


def as_a_header(value: object) -> str:
    return quote(json.dumps(value, separators=(",", ":")), safe="=;/:,[]{}")


def missing_page(call: Call, wanted: Wanted) -> Response:
    words = searched_words(call.archive, wanted, urls.normalize(call.header("x-proxy-referer")))
    hits, is_complete = [], True
    if words:
        is_complete = call.services.texts.update_within(_INDEXING_PATIENCE)
        call.services.curation.pages.update_within(_INDEXING_PATIENCE)
        try:
            found = call.search(words, wanted.url, 50)
            hits = [hit for hit in found if not hit.is_posted]  # A link in the frame cannot open those.
        except UsageError:
            words = None
    similar = [] if words else similar_urls(call.archive, wanted.url)
    values = {"wanted": wanted, "host": urls.host_of(wanted.url), "is_complete": is_complete}
    is_for_a_curator = call.services.heeds_rules and not call.is_public
    why = None
    if is_for_a_curator and not words and wanted.method == "GET":
        why = why_missing(call.archive, History(call.archive.catalog).crawls(), wanted.url)
    return own_page("missing.html", 404, {}, why=why, words=words, hits=hits, similar=similar, **values)


def own_page(template: str, status: int, headers: dict[str, str], **values: object) -> Response:
    """The worker rewrites it like any other, which turns its links into ones that stay in the archive."""
    return HTMLResponse(fill(template, **values), status, {"Content-Security-Policy": RAW_POLICY, **headers})
