"""Tells another program when a crawl has ended or failed."""

import json
import logging
import time
import urllib.request
from http.client import HTTPException

from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.version import VERSION
from webkeep.web.jobs import Ending

_PAUSES, _PATIENCE = (0, 1, 4), 5
_log = logging.getLogger(__name__)


def check_webhook(url: str) -> None:
    if not (
        url.startswith(("http://", "https://")) and url.isascii() and url.isprintable() and " " not in url
    ):
        raise UsageError("--webhook must be an http or https address.")


def tell(webhook: str, ending: Ending, library: str) -> None:
    """`library` is the server's own address."""
    headers = {"Content-Type": "application/json", "User-Agent": f"webkeep/{VERSION}"}
    body = json.dumps(_message(ending, library)).encode()
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            with urllib.request.urlopen(urllib.request.Request(webhook, body, headers), timeout=_PATIENCE):
                return
        except (OSError, HTTPException, ValueError) as error:
            why = getattr(error, "reason", type(error).__name__)  # Its address may be a secret.
    _log.error("The webhook was not told that crawl %s has ended: %s.", ending.crawl, why)


def _message(ending: Ending, library: str) -> dict[str, object]:
    report = ending.summary.report if ending.summary else None
    errors = ending.summary.seed_errors if ending.summary else [str(ending.error)]
    has_failed = bool(errors) and not (report and (report.pages or report.other_files))
    state = "failed" if has_failed else report and report.crawl.state
    outcome = "has failed" if has_failed else f"is {state}"
    return {
        "event": "crawl.failed" if has_failed else "crawl.ended",
        "text": f"webkeep: crawl {ending.crawl or ending.collection} {outcome}.",
        "time": clock.iso(clock.now()),
        "crawl": ending.crawl,
        "collection": ending.collection,
        "state": state,
        "reason": report and report.crawl.reason,
        "pages": report.pages if report else 0,
        "errors": errors,
        "verdict": ending.summary and ending.summary.verdict,
        "url": ending.crawl and f"{library}crawls/{ending.crawl}",
    }
