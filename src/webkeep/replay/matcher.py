"""The one rule by which a request finds its capture."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, case, func, or_

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture
from webkeep.archive.description import Asked, key_of
from webkeep.archive.metadata import verdicts
from webkeep.db.schema import captures
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.model.headers import Headers
from webkeep.model.verdict import Method
from webkeep.policy import variants, volatile
from webkeep.policy.blocks import looks_like_block_page
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.replay import format_0001
from webkeep.replay.nearby import with_final_slash
from webkeep.replay.rules import is_block_page, proven_alikes
from webkeep.replay.variants import answers

Period = tuple[int, int]

_c = captures.c
_CANDIDATES = 50
_MOST_LOOKUPS = 100
_GOOD, _PART_MISSING, _FRAGMENT, _LEADS_NOWHERE, _ERROR, _USELESS = range(6)


@dataclass(frozen=True)
class Wanted:
    url: str
    when: Period | None = None
    """None means the latest."""
    method: str = "GET"
    body: bytes = b""
    content_type: str = ""
    first_byte: int = 0
    """Where a range request starts."""
    device: str | None = None
    """`phone`, or None for a desktop."""
    variant: str = variants.NAVIGATION
    snapshot: int | None = None
    """That of the page which asks. Its captures come before any that is nearer in time."""

    @classmethod
    def asked(
        cls,
        method: str,
        url: str,
        headers: Iterable[tuple[str, str]],
        body: bytes,
        when: Period | None,
        device: str | None,
    ) -> "Wanted":
        """From the parts of an HTTP request."""
        method = "GET" if method == "HEAD" else method
        header = {name.lower(): value for name, value in headers}
        start = re.fullmatch(r"bytes=(\d{1,18})-\d{0,18}", header.get("range", ""))
        sending = (method, body, header.get("content-type", ""), int(start[1]) if start else 0)
        return cls(url, when, *sending, device, variants.variant_of(header.items()))


@dataclass
class _Walk:
    """The redirects followed so far, in judging whether the first one leads anywhere."""

    redirects: list[str] = field(default_factory=list)
    lookups: int = 0


class Matcher:
    """Among the captures of the same request it takes the best, and among the best the nearest in time.

    Requests are the same if they differ only in what `policy.volatile` allows. Failing that, a page
    that was captured under the other of http and https is offered, as a redirect that the reader can see.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def find(self, wanted: Wanted) -> Capture | None:
        return self._best_or_alike(wanted)[0]

    def under_other_scheme(self, wanted: Wanted) -> Capture | None:
        """For a request that `find` cannot answer. Never a redirect, which might lead straight back."""
        capture = self.find(replace(wanted, url=with_other_scheme(wanted.url)))
        return capture if capture and not capture.location else None

    def under_either_scheme(self, wanted: Wanted) -> Capture | None:
        return self.find(wanted) or self.under_other_scheme(wanted)

    def elsewhere(self, wanted: Wanted) -> str | None:
        """Where to redirect a request that `find` cannot answer."""
        if other := self.under_other_scheme(wanted):
            return other.url
        moved = with_final_slash(self._archive, wanted.url) if "?" in wanted.url else None
        return moved if moved and self.find(replace(wanted, url=moved)) else None

    def leads_to_a_page(self, wanted: Wanted) -> bool:
        """Whether a link to it would show something other than an error or a missing page."""
        capture, grade = self._best_or_alike(wanted)
        if capture is None and (other := self.under_other_scheme(wanted)):
            return other.status < 400
        return grade < _LEADS_NOWHERE

    def _best_or_alike(self, wanted: Wanted) -> tuple[Capture | None, int]:
        best = self._best(wanted, _Walk())
        if best[0] or wanted.url.startswith("urn:"):
            return best
        proven = proven_alikes(self._archive, wanted.url) if wanted.method == "GET" else ()
        others = chain(self._archive.masked_forms(wanted.url), proven)
        alikes = (self._best(replace(wanted, url=url), _Walk()) for url in others)
        return next((each for each in alikes if each[0]), best)

    def _best(self, wanted: Wanted, walk: _Walk) -> tuple[Capture | None, int]:
        best, best_grade = None, _USELESS
        walk.lookups += 1
        for capture in self._candidates(wanted):
            is_chosen = best and best_grade in (_PART_MISSING, _ERROR) and _is_named(best, wanted.when)
            if is_chosen and not _is_named(capture, wanted.when):
                break
            grade = self._grade(capture, wanted, walk)
            if grade == _GOOD:
                return capture, grade
            if grade < best_grade:
                best, best_grade = capture, grade
        return best, best_grade

    def _grade(self, capture: Capture, wanted: Wanted, walk: _Walk) -> int:
        if (capture.location or capture.media_type == "text/html") and is_block_page(self._archive, capture):
            return _USELESS
        if capture.location:
            return self._grade_redirect(capture, capture.location, wanted, walk)
        if capture.status < 200 or capture.status == 304:
            return _USELESS  # It is an interim answer, or one to a conditional request.
        if capture.status >= 400 or looks_like_block_page(capture.title):
            return _ERROR
        if capture.status == 206 and counts_bytes(headers := Headers(self._archive.head(capture))):
            start, end, total = content_range(headers)
            if (start, end + 1) != (0, total):
                return _FRAGMENT if start <= wanted.first_byte <= end else _USELESS
        return _PART_MISSING if capture.truncated else _GOOD

    def _grade_redirect(self, capture: Capture, target: str, wanted: Wanted, walk: _Walk) -> int:
        """A redirect is as good as where it leads."""
        onward = Wanted(
            target, wanted.when, device=wanted.device, variant=wanted.variant, snapshot=wanted.snapshot
        )
        if capture.status in (307, 308):  # These keep the request.
            onward = replace(wanted, url=target)
        walk.redirects.append(_identity(wanted))
        try:
            is_too_far = len(walk.redirects) > MAX_REDIRECTS or walk.lookups > _MOST_LOOKUPS
            if is_too_far or _identity(onward) in walk.redirects:
                return _USELESS
            found, grade = self._best(onward, walk)
            if found:
                return min(grade, _LEADS_NOWHERE)
            # Its target is missing, or else has nothing but the rest of a loop.
            return _USELESS if self._candidates(onward) else _LEADS_NOWHERE
        finally:
            walk.redirects.pop()

    def _candidates(self, wanted: Wanted) -> list[Capture]:
        """Exact matches come before equivalent requests, each in the order of `_preference`."""
        # A replayed page's clock shows the time of its capture, and any other client's the present.
        moments = [clock.now(), *(wanted.when or ())]
        asked = Asked.sending(wanted.method, wanted.body, wanted.content_type, *moments)
        stable = _stable(wanted.url, moments)
        same_key = or_(_c.key.in_({key_of(wanted.url), key_of(stable)}), _c.stable_key == key_of(stable))
        forms = {asked, *format_0001.forms_of(wanted.method, wanted.body, wanted.content_type, moments)}
        same_body = or_(
            *(_c.request_digest == each.request_digest for each in forms),
            *(_c.request_key == each.request_key for each in forms),
        )
        is_exact = (_c.url == wanted.url) & (_c.request_digest == asked.request_digest)
        query = ALL_CAPTURES.where(same_key, _c.method == asked.method, same_body)
        query = query.order_by(*_preference(wanted.when, is_exact))
        found, counts = list[Capture](), Counter[tuple[str | None, str | None]]()
        for capture in map(Capture._make, self._archive.rows(query)):
            if capture.url == wanted.url or stable == _stable(capture.url, [capture.time]):
                counts[capture.device, capture.variant] += 1
                if counts[capture.device, capture.variant] <= _CANDIDATES:
                    found.append(capture)
                if counts[wanted.device, wanted.variant] == _CANDIDATES:
                    break
        found.sort(key=lambda each: each.snapshot != wanted.snapshot)
        found = _for_device(self._archive, found, wanted.device, moments[-1])
        # The library's lists lead to one capture, which may be what a script was given.
        named = [each for each in found if wanted.when == (each.time, each.time) and not each.is_plain]
        if named and wanted.variant == variants.NAVIGATION:
            return named
        fitting = variants.fitting(found, wanted.variant)
        return fitting if fitting and answers(self._archive, fitting[0], wanted.variant, found) else []


def counts_bytes(headers: Headers) -> bool:
    """Whether a 206 response is a piece of a file. Some APIs count their records in Content-Range."""
    said = headers.get("content-range").lower()
    return not said or said.startswith("bytes")


def content_range(headers: Headers) -> tuple[int, int, int | None]:
    """A 206 response's first and last byte, and the size of the whole if it is known."""
    match = re.search(r"(\d{1,18})-(\d{1,18})/(\d{1,18})?", headers.get("content-range"))
    return (int(match[1]), int(match[2]), int(match[3]) if match[3] else None) if match else (0, -1, None)


def _for_device(
    archive: Archive, candidates: list[Capture], device: str | None, moment: int
) -> list[Capture]:
    """A capture serves every device, unless its site was shown to differ. Then pages are never mixed."""
    if not candidates or not (device or any(each.device for each in candidates)):
        return candidates
    own = [each for each in candidates if each.device == device]
    url = candidates[0].url
    finding = verdicts.finding_for(archive, url, moment) if urls.is_http(url) else None
    if finding and not finding.differs and device:
        # The phone's probes, which showed that the site is the same, do not count as a version.
        later = [each for each in own if each.time > finding.time]
        own = later or [each for each in candidates if not each.device]
    if own or not (finding and finding.method == Method.DYNAMIC):
        return own or candidates
    return [each for each in candidates if each.media_type not in HTML_TYPES]


def _preference(when: Period | None, is_exact: ColumnElement[bool]) -> list[ColumnElement[Any]]:
    order: list[ColumnElement[Any]] = [_c.status >= 400, case((is_exact, 0), else_=1)]
    if when:
        start, end = when
        if end - start < clock.SECOND:
            order.insert(0, ~_c.time.between(start, end))
        order.append(case((_c.time.between(start, end), 0), else_=func.abs(_c.time - (start + end) // 2)))
    return [*order, _c.time.desc()]


def _is_named(capture: Capture, when: Period | None) -> bool:
    """Whether the reader named this very capture, by its second. Even an error is then the answer."""
    return when is not None and when[1] - when[0] < clock.SECOND and when[0] <= capture.time <= when[1]


def _identity(wanted: Wanted) -> str:
    return f"{wanted.method} {volatile.stable_url(wanted.url, wanted.when or ())}"


def _stable(url: str, moments: list[int]) -> str:
    return volatile.same_spelling(volatile.stable_url(url, moments))


def with_other_scheme(url: str) -> str:
    if not urls.is_http(url):
        # FTP has no redirect to store, so a folder named without its slash ends up here.
        return url + "/"
    return "http" + url[5:] if url.startswith("https") else "https" + url[4:]
