"""Opens one page against the archive, and compares it with how it was at capture."""

import io
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from PIL import Image, ImageChops
from sqlalchemy import select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.pool import Tabs
from webkeep.browser.records import thumbnail_of
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused
from webkeep.browser.tab import RenderPlan
from webkeep.collect import Collector
from webkeep.db.schema import crawls, entries
from webkeep.fetch.loop import on_loop
from webkeep.frontier.entry import fingerprint_of
from webkeep.model.devices import ANDROID, PHONE
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Request
from webkeep.policy.harm import Guard
from webkeep.policy.scope import Refusal
from webkeep.policy.selection import is_blank
from webkeep.replay.answer import Answer, answer_for_a_page, redirect_to
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import at_same_path
from webkeep.verify.findings import PageCheck

_NOT_ABOUT_REQUISITES = frozenset({Refusal.OUT_OF_SCOPE, Refusal.NOT_INCLUDED, Refusal.TOO_DEEP})
_ERROR_ASIDES = re.compile(r"\d+|https?://\S+")
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_GRID = (128, 72)
_NOTICEABLE = 12


class ArchiveSource(PassiveSource):
    """Answers as replay would. With a patcher, it first fetches what is missing."""

    def __init__(
        self, archive: Archive, page: Capture, patcher: Collector | None, device: str | None = None
    ) -> None:
        super().__init__()
        self._device = device
        self.missing: dict[str, BrowserRequest] = {}
        self.patched: list[str] = []
        self._archive = archive
        self._page = page
        self._patcher = patcher

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        when = (self._page.time, self._page.time)
        wanted = Wanted.asked(
            request.method, request.url, request.headers.get, request.body, when, self._device
        )
        matcher = Matcher(self._archive)
        capture = matcher.find(wanted)
        if capture is None and (other := matcher.under_other_scheme(wanted)):
            return redirect_to(other.url)
        if capture is None and self._patcher and not _excuse(self._archive, request, self._patcher):
            request.is_queued = True
            patch = Request(
                request.url,
                self._archive.zone_of(self._page),
                requisite=True,
                method=wanted.method,
                body=request.body,
                browser_headers=request.headers_to_pass_on(),
                device=ANDROID if self._page.device else None,
            )
            await on_loop(self._patcher.loop, self._patcher.fetch(patch))
            if capture := matcher.find(wanted):
                self.patched.append(request.url)
        if capture:
            with suppress(ArchiveError):
                return answer_for_a_page(self._archive, capture, request.headers.get("range"))
        self.missing[request.url] = request
        return Refused("not in the archive")


async def check_page(
    archive: Archive, tabs: Tabs, url: str, patcher: Collector | None, as_a_phone: bool
) -> PageCheck | None:
    """None for what a browser does not show as a page."""
    page = Matcher(archive).find(Wanted(url.partition("#")[0], device=PHONE if as_a_phone else None))
    if page is None or "html" not in page.media_type or not urls.is_http(url):
        return None
    device = PHONE if as_a_phone else page.device
    source, since = ArchiveSource(archive, page, patcher, device), archive.unchanged_since(page)
    plan = RenderPlan(
        patcher.cookies() if patcher else set(),
        device=ANDROID if device else None,
    )
    rendering = await tabs.render(url, source, plan)
    check = PageCheck(url, page.time, patched=source.patched, failed_actions=rendering.failed_actions)
    info, text, view = (archive.made_of(kind, url, since, device) for kind in ("pageinfo", "text", "view"))
    before = parsed_info(info)
    for missing, request in source.missing.items():
        if excuse := _excuse(archive, request, patcher) or _failed_then(before, missing):
            check.excused[missing] = excuse
        else:
            check.missing.append(missing)

    check.new_errors, check.other_errors = new_errors(rendering.errors, before, bool(check.excused))
    if rendering.screenshot is None and (view or not info):
        check.problem = rendering.problem
    if text:
        check.text_likeness = _text_likeness(text.decode(errors="replace"), rendering.text)
    if rendering.screenshot:
        with suppress(OSError):  # Another tool's picture may be in any state.
            check.picture_likeness = _picture_likeness(view, rendering.screenshot) if view else None
        if check.is_broken:
            check.picture = thumbnail_of(Image.open(io.BytesIO(rendering.screenshot)).convert("RGB"))
    return check


def new_errors(
    errors: list[str], before: dict[str, Any], lacks_something: bool
) -> tuple[list[str], list[str]]:
    """Those that the page did not have at capture, and those of which that cannot be known."""
    errors = list(dict.fromkeys(errors))
    if "errors" not in before:
        return [], errors
    known = {_ERROR_ASIDES.sub("", str(error)) for error in before["errors"]}
    # With a request refused, even by the live site, an error may read differently and mean nothing new.
    if lacks_something and known:
        return [], []
    return [error for error in errors if _ERROR_ASIDES.sub("", error) not in known], []


def parsed_info(info: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(info), dict) and isinstance(parsed.get("urls"), dict):
            return parsed
    return {"urls": {}}


def _failed_then(before: dict[str, Any], url: str) -> str | None:
    resource = before["urls"].get(url)
    status = resource.get("status", 200) if isinstance(resource, dict) else 200
    return None if isinstance(status, int) and 200 <= status < 400 else "it failed at capture too"


def _excuse(archive: Archive, request: BrowserRequest, patcher: Collector | None) -> str | None:
    """Why the archive is not expected to hold a request."""
    if request.method == "OPTIONS":
        return "it only asks for leave to make another request"
    if hazard := request.hazard(Guard(is_signed_in=bool(patcher and patcher.is_signed_in))):
        return hazard
    name = request.url if request.method == "GET" else f"{request.url}#{request.method}"
    e = entries.c
    query = select(e.reason, e.status).where(
        e.crawl_id.in_(select(crawls.c.id)),
        e.fingerprint.in_([fingerprint_of(name), fingerprint_of(name, PHONE)]),
    )
    with archive.catalog.read() as connection:
        last = connection.execute(query.order_by(e.id.desc()).limit(1)).first()
    if last and last.reason and (last.status or 400) >= 400 and last.reason not in _NOT_ABOUT_REQUISITES:
        return f"at capture: {last.reason}"
    others = at_same_path(archive, request.url)
    if others and all(each.status < 300 and is_blank(each.size, each.media_type) for each in others):
        return "it is a counter, whose address differs each time"
    return None


def _text_likeness(one: str, other: str) -> float:
    """The share of their words that they have in common."""
    first, second = Counter(_WORD.findall(one)), Counter(_WORD.findall(other))
    total = first.total() + second.total()
    return 2 * (first & second).total() / total if total else 1


def _picture_likeness(one: bytes, other: bytes) -> float:
    """The share of a coarse grid in which they look the same."""
    first, second = (
        Image.open(io.BytesIO(each)).convert("RGB").resize(_GRID, Image.Resampling.BOX)
        for each in (one, other)
    )
    differences = ImageChops.difference(first, second).convert("L").histogram()
    return sum(differences[:_NOTICEABLE]) / sum(differences)
