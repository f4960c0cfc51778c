"""Memento (RFC 7089): the TimeGate, the TimeMap, and the links between them."""

from starlette.responses import PlainTextResponse, Response

from webkeep.archive.captures import Capture, as_a_reader_gets
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import steps_around
from webkeep.web.context import Call, named_url, redirect, route

_LINK_FORMAT = "application/link-format"


def links(call: Call, url: str) -> str:
    base = call.place.url
    return (
        f'<{url}>; rel="original", <{base}/timegate/{url}>; rel="timegate", '
        f'<{base}/timemap/link/{url}>; rel="timemap"; type="{_LINK_FORMAT}"'
    )


def address_of(call: Call, capture: Capture) -> str:
    return f"{call.place.url}/web/{steps_around(call.archive, capture).stamp}/{capture.url}"


def negotiate(call: Call, url: str) -> Response:
    asked = call.header("accept-datetime")
    moment = clock.from_http_date(asked) if asked else None
    if asked and moment is None:
        raise UsageError("Accept-Datetime must look like 'Tue, 20 Jun 2000 18:02:59 GMT'.")
    wanted = Wanted(url, None if moment is None else (moment, moment + clock.SECOND - 1), device=call.device)
    call.archive.refuse_if_blocked(wanted)
    capture = Matcher(call.archive).under_either_scheme(wanted)
    headers = {"Vary": "accept-datetime", "Link": links(call, url)}
    if capture is None:
        return PlainTextResponse("That URL is not in the archive.", 404, headers)
    return redirect(address_of(call, capture), headers)


def _timegate(call: Call) -> Response:
    return negotiate(call, named_url(call.tail("/timegate/")).url)


def _timemap(call: Call) -> Response:
    url, base = named_url(call.tail("/timemap/link/")).url, call.place.url
    times = list({clock.stamp(time): time for time in call.archive.times(as_a_reader_gets(url))}.values())
    if not times:
        call.archive.refuse_if_blocked(Wanted(url))
        return PlainTextResponse("That URL is not in the archive.", 404)
    span = f'from="{clock.http_date(times[0])}"; until="{clock.http_date(times[-1])}"'
    lines = [
        f'<{url}>; rel="original"',
        f'<{base}/timegate/{url}>; rel="timegate"',
        f'<{base}/timemap/link/{url}>; rel="self"; type="{_LINK_FORMAT}"; {span}',
    ]
    for time in times:
        ends = [name for name, end in (("first", times[0]), ("last", times[-1])) if time == end]
        relation = " ".join([*ends, "memento"])
        lines.append(
            f'<{base}/web/{clock.stamp(time)}/{url}>; rel="{relation}"; datetime="{clock.http_date(time)}"'
        )
    return Response(",\n".join(lines) + "\n", headers={"Content-Type": _LINK_FORMAT})


ROUTES = PUBLIC_ROUTES = [
    route("/timegate/{url:anything}", _timegate),
    route("/timemap/link/{url:anything}", _timemap),
    route("/web/timemap/link/{url:anything}", _timemap),
]
