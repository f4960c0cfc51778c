"""A line of the crawl log: for people, in the columns of Heritrix's crawl.log, and as a row of data."""

import re
from typing import Any

from webkeep.cli.output import request_in_words
from webkeep.frontier.log import LogLine
from webkeep.frontier.traps import BLOCKED
from webkeep.model import clock
from webkeep.model.exchange import Cause
from webkeep.model.units import format_size
from webkeep.policy.scope import Refusal

_COLUMNS = "{:19}  {:7}  {:>8}  {:16}  {:>7}  {:8}  {:5}  {}"
HEADING = _COLUMNS.format("TIME (UTC)", "STATUS", "SIZE", "TYPE", "TOOK", "DIGEST", "PATH", "URL")

# Heritrix's FetchStatusCodes.
_CODES: dict[str | None, int] = {
    Cause.NO_CONNECTION.value: -2,
    Cause.CERTIFICATE.value: -2,
    Cause.TLS.value: -2,
    Cause.PROXY.value: -2,
    Cause.DISCONNECTED.value: -3,
    Cause.BAD_RESPONSE.value: -3,
    Cause.NO_ROOM.value: -3,
    Cause.TIMEOUT.value: -4,
    Cause.NO_SUCH_HOST.value: -6,
    Cause.BAD_URL.value: -7,
    Refusal.TOO_LONG: -7,
    Cause.ROBOTS_UNAVAILABLE.value: -61,
    Refusal.TOO_DEEP: -4001,
    Refusal.TOO_NESTED: -4002,
    Refusal.EXCLUDED: -5001,
    Refusal.FILTERED: -5001,
    BLOCKED: -5001,
    Cause.ROBOTS.value: -9998,
}
_CODES_BY_RULE: dict[str | None, int] = {"WebSockets": -7, "traps": -4000, "scope": -5000}
_BY_ANOTHER_RULE = -5002


def as_text(line: LogLine) -> str:
    """The columns have fixed widths, so that it need not wait for more lines."""
    note = f"  [{in_words(line)}]" if line.reason else ""
    text = _COLUMNS.format(
        clock.iso(line.time)[:19].replace("T", " "),
        line.status or line.state,
        "-" if line.size is None else format_size(line.size),
        line.media_type or "-",
        "-" if line.milliseconds is None else f"{line.milliseconds} ms",
        line.digest.partition(":")[2][:8] if line.digest else "-",
        "?" if line.hops is None else line.hops or "seed",
        request_in_words(line.method, line.url, line.device) + note + f"  from {line.via}" * bool(line.via),
    )
    return on_one_line(text)


def in_words(line: LogLine) -> str:
    return f"{line.rule}: " * bool(line.rule) + (line.reason or "") + f" ({line.detail})" * bool(line.detail)


def on_one_line(text: str) -> str:
    """A site's words must not pass for a line of ours."""
    return text if text.isprintable() else re.sub(r"\s", " ", text)


def as_heritrix(line: LogLine) -> str:
    """A crawl has no threads to number, and its seeds have no source tags."""
    code = line.status or _CODES.get(line.reason) or _CODES_BY_RULE.get(line.rule, _BY_ANOTHER_RULE)
    ended = line.time + (line.milliseconds or 0) * 1000
    fetch = None if line.milliseconds is None else f"{clock.exact_stamp(line.time)[:17]}+{line.milliseconds}"
    method = None if line.method == "GET" else line.method
    notes = {"rule": line.rule, "reason": line.reason, "device": line.device, "method": method}
    annotations = ",".join(f"{name}:{text.replace(',', '')}" for name, text in notes.items() if text)
    rest = (line.url, line.hops, line.via, line.media_type, "#000", fetch, line.digest, None, annotations)
    columns = " ".join("_".join((each or "").split()) or "-" for each in rest)
    return f"{clock.iso(ended)[:23]}Z {code:5} {'-' if line.size is None else line.size:>10} {columns}"


def as_row(line: LogLine) -> dict[str, Any]:
    return line._asdict() | {"time": clock.iso(line.time) if line.time else None}
