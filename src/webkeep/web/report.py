"""The reports on an archive and on a survey of mobile versions. Each is one page that needs no other file."""

import base64
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from starlette.responses import HTMLResponse, Response

from webkeep.archive.archive import Archive
from webkeep.archive.checks import Results
from webkeep.crawl.outcomes import seed_complaints
from webkeep.curation.watching import stage_of
from webkeep.frontier.history import History
from webkeep.mobile.survey import shares_of
from webkeep.model import clock
from webkeep.model.verdict import Verdict
from webkeep.status import current_crawls
from webkeep.web.context import Call, route
from webkeep.web.render import fill
from webkeep.web.wording import in_library_words

_CRAWLS, _URLS, _PAGES = 20, 50, 200
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def report_page(archive: Archive, library: str | None = None) -> str:
    """`library` is the way back, for when it is shown there."""
    history = History(archive.catalog)
    latest = list({crawl.identity: crawl for crawl in current_crawls(archive)}.values())[::-1][:_CRAWLS]
    crawls = []
    for crawl in latest:
        report = history.report(crawl)
        problems = [
            (each, list(islice(history.problems(crawl, [each.state], reason=each.reason), _URLS)))
            for each in report.problems
        ]
        crawls.append((report, stage_of(archive, crawl), seed_complaints(history, crawl)[:_URLS], problems))

    return fill(
        "report.html",
        policy=_POLICY,
        library=library,
        worded=in_library_words if library else str,
        name=archive.address.name,
        now=clock.now(),
        totals=archive.totals(),
        crawls=crawls,
        verification=Results(archive.catalog).latest(),
        most_pages=_PAGES,
        picture_at_capture=lambda url: archive.made_of("thumbnail", url),
        picture_in_replay=lambda check: (
            archive.captured_at(check.url.partition("#")[0], check.captured) and check.picture
        ),
        embedded=lambda picture: "data:image/jpeg;base64," + base64.b64encode(picture).decode(),
    )


def survey_page(verdicts: Sequence[Verdict]) -> str:
    errors = Counter(each.evidence.partition(" (")[0] for each in verdicts if not each.method).most_common()
    return fill(
        "survey.html", now=clock.now(), total=len(verdicts), charts=shares_of(verdicts), errors=errors
    )


def _report(call: Call) -> Response:
    headers = {"Content-Security-Policy": _POLICY + "; frame-ancestors 'none'"}
    return HTMLResponse(report_page(call.archive, call.place.prefix + "/"), headers=headers)


ROUTES = [route("/report", _report)]
