"""The host name under which archived pages run. Nothing here can change anything.

The library frames `/shell`, which starts the service worker and frames `/w/c/<time>mp_/<url>`. The
worker answers that and all its parts by asking `/raw/<time>id_/` with the URL in a header, and
rewrites what it gets.
"""

import json
import re
from pathlib import Path

from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.extract.listing import entries_of
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.exchange import FTP_LISTING
from webkeep.model.headers import sendable
from webkeep.policy import variants
from webkeep.replay.answer import answer_for_a_page
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import similar_urls
from webkeep.replay.searchbox import searched_words
from webkeep.web.access import TICKET_LIFETIME
from webkeep.web.context import EVERY_METHOD, Call, redirect, route
from webkeep.web.policies import RAW_POLICY, TICKET_COOKIE, confinement
from webkeep.web.raw import raw_response, wanted_by
from webkeep.web.render import STATIC, fill

MAX_LINKS = 2000

_WABAC = Path(__file__).with_name("wabac") / "sw.js"
_FRAMEABLE = re.compile(
    r"text/(?!csv|calendar)|image/|audio/|video/|application/(.*\+)?(json|xml|(x-)?javascript)$|$"
)
_NAMED_ANSWER = re.compile(rb"webkeep-answer=(\d{1,18})")
_INDEXING_PATIENCE = 5
_EXACT_STAMP = 20


def stamp_for(moment: int, device: str | None) -> str:
    """The worker carries a page's time to all its requests and links. The device rides along as a digit."""
    return clock.exact_stamp(moment) + ("1" if device else "")


def device_in(stamp: str) -> str | None:
    return PHONE if len(stamp) > _EXACT_STAMP else None


def can_be_framed(capture: Capture) -> bool:
    """Browsers show no PDF in a sandboxed frame, and would save other files without a word."""
    return bool(capture.location) or _FRAMEABLE.match(capture.media_type) is not None


def _shell(call: Call) -> Response:
    library = call.services.addresses.library_of(call.query.get("library", ""))
    if library is None or call.header("sec-fetch-dest") == "document":
        return _to_library(call)
    html = fill("shell.html", library=library.origin, script=(STATIC / "shell.js").read_text("utf-8"))
    response = HTMLResponse(html, headers=confinement(call.place, framed_by=library))
    if call.services.access.honours(ticket := call.query.get("ticket", "")):
        response.headers["Set-Cookie"] = (
            f"{TICKET_COOKIE}={ticket}; Path={call.place.prefix}/; Max-Age={TICKET_LIFETIME}; "
            "Secure; HttpOnly; SameSite=None; Partitioned"
        )
    return response


def _worker(call: Call) -> Response:
    script = f"const CONFINEMENT = {json.dumps(confinement(call.place))};\n"
    script += f"const MENDS = {json.dumps((STATIC / 'mends.js').read_text('utf-8'))};\n"
    script += (STATIC / "worker.js").read_text("utf-8")
    return Response(script, media_type="text/javascript")


def _wabac(_call: Call) -> Response:
    return FileResponse(_WABAC, media_type="text/javascript")


def _raw(call: Call) -> Response:
    destination = call.header("x-webkeep-destination")
    if not destination:
        return PlainTextResponse(
            "This is for the replay worker. Use /web/<time>id_/<url> in the library.", 403
        )
    stamp = call.tail("/raw/").partition("id_/")[0]
    url = urls.normalize(call.header("x-webkeep-url"))
    if url is None:
        return PlainTextResponse("That is no web address.", 404)
    wanted = wanted_by(call, url, clock.period(stamp) if stamp else None, device_in(stamp))
    matcher = Matcher(call.archive)
    is_page = destination in ("iframe", "frame")
    capture = _named_answer(call, wanted) or matcher.find(wanted)
    if capture is None and not urls.is_http(url):  # wabac could not follow a redirect there.
        capture = matcher.under_other_scheme(wanted)
    if capture is None:
        if other := matcher.under_other_scheme(wanted):
            return Response(headers={"X-Redirect-Status": "307", "X-Orig-Location": other.url})
        return _missing_page(call, wanted) if is_page else PlainTextResponse("Not in the archive.", 404)

    shown = {"X-Webkeep-Capture": f"{capture.time} {capture.url}"[:3000]}
    if capture.media_type == FTP_LISTING:
        listed = entries_of(call.archive.document(capture))
        return _own_page("listing.html", 200, shown, capture=capture, listed=listed)
    if is_page and not can_be_framed(capture):
        return _own_page("file.html", 200, shown, capture=capture)
    answered = answer_for_a_page(call.archive, capture, call.header("range"))
    # The worker would follow a redirect itself and replace an error with its own page, so it is told aside.
    more = {**shown, "Cache-Control": "no-store", "X-Redirect-Status": str(min(answered.status, 599))}
    if (
        capture.variant
        and variants.differing(capture.variant, wanted.variant)
        and "html" in capture.media_type
    ):
        more["X-Webkeep-Stand-In"] = "1"
    if capture.location:
        more["X-Orig-Location"] = capture.location
    if refresh := answered.archived_headers.get("refresh"):
        more["X-Webkeep-Refresh"] = sendable(refresh)
    return raw_response(call, capture, answered, more, status=200)


def _named_answer(call: Call, wanted: Wanted) -> Capture | None:
    """The shell asks for a form's answer by posting its time, so that no link in a page can lead to one."""
    named = _NAMED_ANSWER.fullmatch(wanted.body)
    return call.archive.captured_at(wanted.url, int(named[1])) if named else None


def _missing_page(call: Call, wanted: Wanted) -> Response:
    words = searched_words(call.archive, wanted, urls.normalize(call.header("x-proxy-referer")))
    hits, is_complete = [], True
    if words:
        is_complete = call.services.texts.update_within(_INDEXING_PATIENCE)
        try:
            found = call.services.texts.search(words, site=wanted.url, limit=50)
            hits = [hit for hit in found if not hit.is_posted]  # A link in the frame cannot open those.
        except UsageError:
            words = None
    similar = [] if words else similar_urls(call.archive, wanted.url)
    values = {"wanted": wanted, "host": urls.host_of(wanted.url), "is_complete": is_complete}
    return _own_page("missing.html", 404, {}, words=words, hits=hits, similar=similar, **values)


def _own_page(template: str, status: int, headers: dict[str, str], **values: object) -> Response:
    """The worker rewrites it like any other, which turns its links into ones that stay in the archive."""
    return HTMLResponse(fill(template, **values), status, {"Content-Security-Policy": RAW_POLICY, **headers})


def _archived_links(call: Call) -> Response:
    """Which of some links are in the archive."""
    links = call.body.decode(errors="replace").split("\n")[:MAX_LINKS]
    matcher, device = Matcher(call.archive), device_in(call.query.get("stamp", ""))

    def is_archived(link: str) -> bool:
        url = urls.normalize(link)
        return url is not None and matcher.leads_to_a_page(Wanted(url, device=device))

    return JSONResponse(list(map(is_archived, links)))


def _to_library(call: Call) -> Response:
    """For a link that was opened in a tab of its own, where no frame would confine the page."""
    if call.header("sec-fetch-dest") not in ("", "document", "empty"):  # Empty if the worker passed it on.
        return PlainTextResponse("Replay has not started. Reload the page.", 404)
    home = call.services.addresses.home(call.request.scope["server"][1]).url
    replayed = re.fullmatch(r"(\d*)(?:[a-z]+_)?/(.+)", call.tail("/w/c/"))
    path = f"/web/{replayed[1] and replayed[1] + '/'}{replayed[2]}" if replayed else "/"
    return redirect(home + path)


ROUTES = [
    route("/shell", _shell),
    route("/worker.js", _worker),
    route("/wabac.js", _wabac),
    route("/held", _archived_links, ("POST",)),
    route("/raw/{address:anything}", _raw, EVERY_METHOD),
    route("/{path:anything}", _to_library),
]
