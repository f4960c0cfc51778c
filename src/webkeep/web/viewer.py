"""`/web/...` in the library: the banner around a replayed page, and original payloads."""

import re
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.archive.checks import broken_check
from webkeep.archive.metadata import verdicts
from webkeep.archive.metadata.listings import form_answer
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.replay.answer import answer
from webkeep.replay.counterparts import counterpart_of
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import similar_urls, steps_around
from webkeep.replay.searchbox import is_our_search
from webkeep.replay.still import still_copy_of
from webkeep.restrictions.readable import BlockedError
from webkeep.web import memento
from webkeep.web.context import EVERY_METHOD, Call, named_url, redirect, route
from webkeep.web.documents import can_be_framed
from webkeep.web.policies import FRAME_SANDBOX
from webkeep.web.raw import raw_response, wanted_by
from webkeep.web.render import page
from webkeep.web.stamps import Stamp

_ADDRESS = re.compile(r"(?:(\d{4,21}|\*)?(id_|[a-z]{2}_)?/)?(.*)", re.DOTALL)


def _web(call: Call) -> Response:
    match = _ADDRESS.fullmatch(call.tail("/web/"))
    assert match
    stamp, mode, text = match.groups("")
    root = call.place.prefix
    if mode == "id_" and not call.is_public and re.match(r"(?!https?:|ftps?:|localhost:)[a-z]+:\D", text):
        when = clock.period(stamp) if stamp else None
        return _original(call, wanted_by(call, text, when, call.device), stamp)
    seed = named_url(text)
    if stamp == "*":
        return redirect(f"{root}/timeline?{urlencode({'url': seed.url})}")
    when = clock.period(stamp) if stamp else None
    named = call.archive.captured_at(seed.url, when[0]) if when and when[0] == when[1] else None
    if mode == "fa_":
        return _form_answer(call, seed.url, when[1] if when else clock.now(), named)
    device = Stamp.parse(stamp).device or (_device_for(call, named) if named else call.device)
    wanted = wanted_by(call, seed.url, when, device)
    call.archive.refuse_if_blocked(wanted)
    if mode == "id_":
        return _original(call, wanted, stamp)
    if not stamp and call.header("accept-datetime"):
        return memento.negotiate(call, seed.url)
    return _framed(call, Wanted(seed.url, wanted.when, device=wanted.device), stamp, is_still=mode == "st_")


def _device_for(call: Call, named: Capture) -> str | None:
    """A link to an exact capture also picks its device, if the site differs between devices."""
    finding = verdicts.finding_for(call.archive, named.url, named.time) if urls.is_http(named.url) else None
    return named.device if named.device or (finding and finding.differs) else call.device


def _original(call: Call, wanted: Wanted, stamp: str) -> Response:
    matcher, start = Matcher(call.archive), f"{call.place.prefix}/web/{stamp}id_/"
    capture = matcher.find(wanted)
    if capture is None:
        if urls.is_web(wanted.url) and (other := matcher.under_other_scheme(wanted)):
            return redirect(start + other.url, status=307)
        return PlainTextResponse(f"{wanted.url} is not in the archive.\n", 404)
    more = {"Link": memento.links(call, capture.url), "Vary": "accept-encoding, user-agent"}
    if capture.location:
        more["Location"] = start + capture.location
    answered = answer(call.archive, capture, call.header("range"), call.header("accept-encoding"))
    return raw_response(call, capture, answered, more)


def _framed(call: Call, wanted: Wanted, stamp: str, is_still: bool) -> Response:
    matcher = Matcher(call.archive)
    capture = matcher.find(wanted)
    if capture is None and (other := matcher.under_other_scheme(wanted)):
        return redirect(memento.address_of(call, other))
    is_for_desktops = wanted.device and capture and not (capture.device or capture.location)
    if is_for_desktops and (mobile := counterpart_of(call.archive, wanted.url, PHONE)):
        return redirect(f"{call.place.prefix}/web/{stamp and stamp + '/'}{mobile}")
    headers = {"Link": memento.links(call, wanted.url)}
    if capture:
        headers["Memento-Datetime"] = clock.http_date(capture.time)
        if not stamp:
            headers |= {"Vary": "accept-datetime", "Content-Location": memento.address_of(call, capture)}
    # A redirect's target is looked up at the time that was asked for, as the matcher judged it.
    page = capture if capture and not capture.location else None
    moment = page.time if page else wanted.when[1] if wanted.when else clock.now()
    shown_at = Stamp(clock.exact_stamp(moment), wanted.device, is_still, page.snapshot if page else None)
    return _viewer(call, wanted.url, shown_at, capture, headers)


def _form_answer(call: Call, url: str, moment: int, named: Capture | None) -> Response:
    """By the time of its capture, or of the version that showed it."""
    capture = named if named and named.method != "GET" else form_answer(call.archive, url, moment)
    if capture is None:
        raise HTTPException(404, "The archive has no answer to a form at that address and time.")
    if not can_be_framed(capture):
        return raw_response(call, capture, answer(call.archive, capture, call.header("range"), ""), {})
    return _viewer(call, url, Stamp(clock.exact_stamp(moment)), capture, {})


def _viewer(call: Call, url: str, stamp: Stamp, capture: Capture | None, headers: dict[str, str]) -> Response:
    return page(
        call,
        "viewer.html",
        200 if capture else 404,
        headers,
        shell=shell_address(call),
        frame_sandbox=FRAME_SANDBOX,
        similar=[] if capture else similar_urls(call.archive, url),
        **_banner_values(call, url, stamp, capture),
    )


def shell_address(call: Call) -> str:
    """Of the sandbox's page that frames a replay."""
    access, arguments = call.services.access, {"library": call.place.origin}
    arguments |= {"ticket": access.ticket(call.session)} if call.session and not access.is_open else {}
    return f"{call.services.addresses.sandbox_for(call.place).url}/shell?{urlencode(arguments)}"


def _switch(call: Call) -> Response:
    """To the same page for the device that the reader has just chosen, which may have another address."""
    url, stamp = named_url(call.query.get("url", "")).url, call.query.get("stamp", "")
    other = counterpart_of(call.archive, url, call.device)
    # To the second only, since the exact time would name the capture for the other device.
    return redirect(f"{call.place.prefix}/web/{clock.stamp(clock.period(stamp)[0])}/{other or url}")


def _banner(call: Call) -> Response:
    """The banner anew, for the page that the frame has gone to. `shown` is the time of its capture."""
    url, stamp = named_url(call.query.get("url", "")).url, Stamp.parse(call.query.get("stamp", ""))
    clock.period(stamp.time)
    capture = None
    if "shown" in call.query:
        captured = named_url(call.query.get("captured", url)).url
        capture = call.archive.captured_at(captured, call.number("shown", 0))
    return page(call, "banner.html", **_banner_values(call, url, stamp, capture))


def _banner_values(call: Call, url: str, stamp: Stamp, capture: Capture | None) -> dict[str, object]:
    device, route = stamp.device, call.query.get("route", "")
    has_still = capture is not None and still_copy_of(call.archive, capture, route) is not None
    pages = [capture.url + route, capture.url] if capture else []
    other = None if capture else Matcher(call.archive).find(Wanted(url, device=None if device else PHONE))
    steps = steps_around(call.archive, capture) if capture else None
    # A reload must show the same version, also where that is not the one for the reader's device.
    named = Stamp(clock.exact_stamp(capture.time), device) if capture and device != call.device else None
    return {
        "address_stamp": named or (steps and steps.stamp),
        "route": route if route.startswith("#") and call.archive.having("pageinfo", pages[:1]) else "",
        "device": device,
        "is_blocked": capture is None and _is_blocked(call, Wanted(url, stamp.period, device=device)),
        "has_other_version": other is not None and other.device != device,
        "is_posted": capture is not None and capture.method != "GET",
        "has_form_answers": capture is None and call.archive.latest_posted(url) is not None,
        "url": url,
        "stamp": str(stamp),
        "is_our_search": is_our_search(url),
        "has_still": has_still,
        "is_still": stamp.is_still,
        "broken": capture and broken_check(call.archive.catalog, pages, capture.time, device or ""),
        "capture": capture,
        "steps": steps,
        "is_file": capture is not None and not can_be_framed(capture),
    }


def _is_blocked(call: Call, wanted: Wanted) -> bool:
    try:
        call.archive.refuse_if_blocked(wanted)
    except BlockedError:
        return True
    return False


ROUTES = PUBLIC_ROUTES = [
    route("/web/{address:anything}", _web, EVERY_METHOD),
    route("/banner", _banner),
    route("/switch", _switch),
]
