"""The host name under which archived pages run. Nothing here can change anything.

The library frames `/shell`, which starts the service worker and frames `/w/c/<time>mp_/<url>`. The
worker answers that and all its parts by asking `/raw/<time>id_/` with the URL in a header, and
rewrites what it gets.
"""

import json
import re
from dataclasses import replace
from pathlib import Path

from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.extract.listing import entries_of
from webkeep.model import clock
from webkeep.model.exchange import FTP_LISTING
from webkeep.model.headers import Headers, sendable
from webkeep.model.scripts import joined
from webkeep.policy import variants
from webkeep.replay.answer import Answer, answer_for_a_page
from webkeep.replay.cookies import cookies_for_scripts
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.sizes import in_another_size
from webkeep.replay.sockets import conversations_of
from webkeep.replay.still import still_copy_of, without_scripts
from webkeep.replay.videos import player_page, videos_of
from webkeep.web import documents
from webkeep.web.access import LIFETIME
from webkeep.web.context import EVERY_METHOD, Call, redirect, route
from webkeep.web.policies import RAW_POLICY, TICKET_COOKIE, confinement
from webkeep.web.raw import raw_response, wanted_by
from webkeep.web.render import STATIC, fill
from webkeep.web.stamps import Stamp

MAX_LINKS = 2000
MENDS = joined(
    Path(__file__).parents[1] / f"{folder}/page/{name}.js"
    for folder, names in [
        ("replay", "hooks density routers sockets"),
        ("web", "base addresses builtins state windows start"),
    ]
    for name in names.split()
)
"""What the worker adds to every page."""

_WABAC = Path(__file__).with_name("wabac") / "sw.js"
_OWN_PLAYER = re.compile(r"[?&]webkeep-player=own$")
_NAMED_ANSWER = re.compile(rb"webkeep-answer=(\d{1,18})")


def _shell(call: Call) -> Response:
    library = call.services.addresses.library_of(call.query.get("library", ""))
    if library is None or call.header("sec-fetch-dest") == "document":
        return _to_library(call)
    html = fill("shell.html", library=library.origin, script=(STATIC / "shell.js").read_text("utf-8"))
    response = HTMLResponse(html, headers=confinement(call.place, framed_by=library))
    # Without a ticket, the one that a curator left in this browser must go.
    is_valid = call.services.access.honours(ticket := call.query.get("ticket", ""))
    if is_valid or call.services.access.has_a_public:
        response.headers["Set-Cookie"] = (
            f"{TICKET_COOKIE}={ticket * is_valid}; Path={call.place.prefix}/; Max-Age={LIFETIME * is_valid}; "
            "Secure; HttpOnly; SameSite=None; Partitioned"
        )
    return response


def _worker(call: Call) -> Response:
    script = f"const CONFINEMENT = {json.dumps(confinement(call.place))};\n"
    script += f"const MENDS = {json.dumps(MENDS)};\n"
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
    stamp = Stamp.parse(call.tail("/raw/").partition("id_/")[0])
    url = urls.normalize(call.header("x-webkeep-url"))
    if url is None:
        return PlainTextResponse("That is not a web address.", 404)
    wants_own_player = url != (url := _OWN_PLAYER.sub("", url))
    wanted = replace(wanted_by(call, url, stamp.period, stamp.device), snapshot=stamp.snapshot)
    is_page = destination in ("iframe", "frame")
    call.archive.refuse_if_blocked(wanted)
    capture = _capture_for(call, wanted, destination)
    if capture is None and (elsewhere := Matcher(call.archive).elsewhere(wanted)):
        return Response(headers={"X-Redirect-Status": "307", "X-Orig-Location": elsewhere})
    if capture is None and destination in ("image", "empty") and wanted.method == "GET":
        capture = in_another_size(call.archive, wanted)
    if capture is None and is_page:
        return documents.missing_page(call, wanted)
    if capture is None:
        return PlainTextResponse("Not in the archive.", 404, {"X-Webkeep-Missing": "1"})
    if is_page and not capture.location:
        return _document(call, wanted, capture, stamp, wants_own_player)
    return _part(call, wanted, capture, destination)


def _capture_for(call: Call, wanted: Wanted, destination: str) -> Capture | None:
    matcher = Matcher(call.archive)
    capture = None if destination == "websocket" else _named_answer(call, wanted) or matcher.find(wanted)
    if capture is None and not urls.is_http(wanted.url):  # wabac could not follow a redirect there.
        return matcher.under_other_scheme(wanted)
    return capture


def _part(call: Call, wanted: Wanted, capture: Capture, destination: str) -> Response:
    answered = answer_for_a_page(call.archive, capture, call.header("range"))
    more = {}
    if (
        capture.variant
        and variants.differing(capture.variant, wanted.variant)
        and "html" in capture.media_type
    ):
        more["X-Webkeep-Stand-In"] = "1"
    if destination == "empty" and (cookies := cookies_for_scripts(answered.archived_headers)):
        more["X-Webkeep-Cookies"] = documents.as_a_header(cookies)
    return _for_the_worker(call, capture, answered, more)


def _document(call: Call, wanted: Wanted, capture: Capture, stamp: Stamp, wants_own_player: bool) -> Response:
    archive = call.archive
    if capture.media_type == FTP_LISTING:
        listed = entries_of(archive.document(capture))
        return documents.own_page("listing.html", 200, _naming(capture), capture=capture, listed=listed)
    if not documents.can_be_framed(capture):
        return documents.own_page("file.html", 200, _naming(capture), capture=capture)
    if capture.snapshot != stamp.snapshot and wanted.method == "GET":  # Its parts inherit its stamp.
        own = stamp._replace(time=clock.exact_stamp(capture.time), snapshot=capture.snapshot)
        return Response(headers={**_naming(capture), "X-Webkeep-Stamp": str(own)})
    if not wants_own_player and (videos := videos_of(archive, capture.url, stamp.period, stamp.snapshot)):
        html = player_page(videos, f"{wanted.url}{'&' if '?' in wanted.url else '?'}webkeep-player=own")
        headers = {"Content-Security-Policy": RAW_POLICY, "X-Webkeep-Player": "1", **_naming(capture)}
        return HTMLResponse(html, 200, headers)
    answered = answer_for_a_page(archive, capture, call.header("range"))
    if still := stamp.is_still and still_copy_of(archive, capture, call.header("x-webkeep-route")):
        markup = without_scripts(archive.document(still).decode()[1])
        answered = Answer(200, Headers(b"\nContent-Type: text/html; charset=utf-8"), {}, [markup.encode()])
    more = documents.for_its_scripts(archive, wanted, capture, bool(still))
    return _for_the_worker(call, capture, documents.fit_for_wabac(capture, answered), more)


def _for_the_worker(call: Call, capture: Capture, answered: Answer, more: dict[str, str]) -> Response:
    """wabac would follow a redirect and replace an error page, so the status goes in a header."""
    more |= {
        **_naming(capture),
        "Cache-Control": "no-store",
        "X-Redirect-Status": str(min(answered.status, 599)),
    }
    if capture.location:
        more["X-Orig-Location"] = capture.location
    if refresh := answered.archived_headers.get("refresh"):
        more["X-Webkeep-Refresh"] = sendable(refresh)
    return raw_response(call, capture, answered, more, status=200)


def _naming(capture: Capture) -> dict[str, str]:
    return {"X-Webkeep-Capture": f"{capture.time} {capture.url}"[:3000]}


def _named_answer(call: Call, wanted: Wanted) -> Capture | None:
    """The shell asks for a form's answer by posting its time, so that no link in a page can lead to one."""
    named = _NAMED_ANSWER.fullmatch(wanted.body)
    return call.archive.captured_at(wanted.url, int(named[1])) if named else None


def _archived_links(call: Call) -> Response:
    """Which of some links are in the archive."""
    links = call.body.decode(errors="replace").split("\n")[:MAX_LINKS]
    matcher, device = Matcher(call.archive), Stamp.parse(call.query.get("stamp", "")).device

    def is_archived(link: str) -> bool:
        url = urls.normalize(link)
        return url is not None and matcher.leads_to_a_page(Wanted(url, device=device))

    return JSONResponse(list(map(is_archived, links)))


def _conversations(call: Call) -> Response:
    """Those of the first of some pages that has any."""
    stamp = Stamp.parse(call.query.get("stamp", ""))
    time = stamp.period[0] if stamp.period else clock.now()
    for page in call.body.decode(errors="replace").split("\n")[:2]:
        address, mark, route = page.partition("#")
        for url in dict.fromkeys([f"{urls.normalize(address)}{mark}{route}", str(urls.normalize(address))]):
            if found := conversations_of(call.archive, url, time, stamp.snapshot, stamp.device):
                return JSONResponse(found)
    return JSONResponse([])


def _to_library(call: Call) -> Response:
    """For a link that was opened in a tab of its own, where no frame would confine the page."""
    if call.header("sec-fetch-dest") not in ("", "document", "empty"):  # Empty if the worker passed it on.
        return PlainTextResponse("Replay has not started. Reload the page.", 404)
    home = call.services.addresses.home(call.request.scope["server"][1]).url
    replayed = re.fullmatch(r"(\d{0,21})\d*(?:[a-z]+_)?/(.+)", call.tail("/w/c/"))
    path = f"/web/{replayed[1] and replayed[1] + '/'}{replayed[2]}" if replayed else "/"
    return redirect(home + path)


ROUTES = [
    route("/shell", _shell),
    route("/worker.js", _worker),
    route("/wabac.js", _wabac),
    route("/held", _archived_links, ("POST",), is_costly=True),
    route("/sockets", _conversations, ("POST",)),
    route("/raw/{address:anything}", _raw, EVERY_METHOD),
    route("/{path:anything}", _to_library),
]
