"""The MobileFinder service, and the library's page of what it has found."""

import asyncio
import re
from xml.etree import ElementTree

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from webkeep import urls
from webkeep.archive.metadata import verdicts
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.settings import check_user_agent
from webkeep.model.verdict import Method, Reason, Verdict
from webkeep.web.context import Call, route
from webkeep.web.render import STATIC, page

_SHOWN = 20
_PATIENCE = 90
_STATUSES = {Reason.ERROR: 502, Reason.LOCAL_ADDRESS: 403}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


async def _find(request: Request) -> Response:
    """Unlike the other handlers it takes no thread, since it may wait for a minute."""
    query = request.query_params
    seed, user_agent = _seed(query.get("url", "")), check_user_agent(query.get("useragent"))
    asked = request.scope["services"].probes.ask(seed, user_agent)
    if asked is None:
        return PlainTextResponse(
            "Too many probes are waiting. Try again shortly.\n", 503, {"Retry-After": "10"}
        )
    verdict = await asyncio.shield(asyncio.wrap_future(asked))
    status, headers = _STATUSES.get(verdict.reason, 200), {"Vary": "Accept"}
    if query.get("format") == "json" or "application/json" in request.headers.get("accept", ""):
        return JSONResponse(verdict.as_json(), status, headers)
    return Response(_as_xml(verdict), status, headers, "application/xml")


def _seed(text: str) -> Seed:
    if not text.strip():
        raise UsageError("Name a page, as in ?url=https://example.org/")
    seed = Seed.parse(text)
    if len(seed.url) > urls.MAX_URL_LENGTH or not urls.is_http(seed.url):
        raise UsageError(
            f"The URL must be http or https, and have at most {urls.MAX_URL_LENGTH:,} characters."
        )
    return seed


def _as_xml(verdict: Verdict) -> bytes:
    def add(parent: ElementTree.Element, name: str, text: str | None = None) -> ElementTree.Element:
        child = ElementTree.SubElement(parent, name)
        child.text = text and _NOT_XML.sub("", text)
        return child

    root = ElementTree.Element("mobileFinder")
    add(root, "url", verdict.url)
    add(root, "mobileUrl", verdict.mobile_url)
    reason = add(root, "reason")
    add(reason, "code", str(int(verdict.reason)))
    add(reason, "message", verdict.reason.message + ("" if verdict.method else f": {verdict.evidence}"))
    add(root, "useragent", verdict.user_agent)
    add(root, "timeAccessed", f"{clock.to_datetime(verdict.time):%Y-%m-%d %H:%M:%S}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _description(_call: Call) -> Response:
    return FileResponse(STATIC / "openapi.json", media_type="application/json")


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    rows = verdicts.listed(call.archive, call.query.get("method"), _SHOWN + 1, call.offset(_SHOWN))
    values = {"methods": [*Method, "error"], "problem": problem, "form": call.form()}
    return page(call, "mobile.html", status, rows=rows[:_SHOWN], **values, **call.paging(rows, _SHOWN))


def _check(call: Call) -> Response:
    try:
        asked = call.services.probes.ask(_seed(call.form().get("url", "")), None, is_trusted=True)
        if asked is None:
            return _list(call, 503, "Too many sites are being checked. Try again shortly.")
        asked.result(_PATIENCE)
    except UsageError as error:
        return _list(call, 400, str(error))
    except TimeoutError:
        return _list(call, 202, "The site is slow. Its result will appear here when it is ready.")
    return call.see("/mobile")


ROUTES = [
    Route("/mobilefinder", _find),
    route("/openapi.json", _description),
    route("/mobile", _list),
    route("/mobile", _check, ("POST",)),
]
