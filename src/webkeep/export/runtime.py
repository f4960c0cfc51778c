"""What the mirror's script needs in order to find files: all that is not where its URL says."""

import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from webkeep import urls
from webkeep.archive.requests import in_file_order, request_of
from webkeep.export.destination import OutputFolder
from webkeep.export.links import Targets
from webkeep.export.names import INDEX, OWN
from webkeep.export.page import RUNTIME
from webkeep.export.plan import Planned
from webkeep.policy import variants, volatile
from webkeep.replay import rules

STATIC = Path(__file__).with_name("static")
_ENTRIES_IN_A_PART = 2000


def write_runtime(targets: Targets, folder: OutputFolder) -> None:
    """A large table comes in parts, which pages fetch as they need them."""
    plan, archive = targets.plan, targets.plan.snapshot.archive
    database = plan.database
    database.execute("CREATE TABLE moved (part INT, address TEXT, entry TEXT)")
    database.executemany("INSERT INTO moved VALUES (?, ?, ?)", (_row(*each) for each in _moved(targets)))
    parts = math.ceil(database.execute("SELECT count(*) FROM moved").fetchone()[0] / _ENTRIES_IN_A_PART)

    def table(part: int) -> dict[str, list[object]]:
        entries: dict[str, list[object]] = {}
        for address, entry in database.execute("SELECT address, entry FROM moved WHERE part = ?", [part]):
            entries.setdefault(address, []).append(json.loads(entry))
        return entries

    database.execute("UPDATE moved SET part = part % ?", [max(parts, 1)])
    database.execute("CREATE INDEX by_part ON moved (part)")
    for part in range(parts if parts > 1 else 0):
        folder.write(f"{OWN}/moved/{part}.json", [json.dumps(table(part)).encode()])
    mirror = {
        "roots": {host: quote(root) for host, root in plan.roots.items()},
        "isSealed": targets.is_sealed,
        "parts": parts,
        "moved": table(0) if parts <= 1 else None,
        "volatile": volatile.patterns(),
        "sessionIds": {urls.host_of(plan.start): list(rules.session_ids(archive, plan.start))},
    }
    script = f"{{\nconst MIRROR = {json.dumps(mirror)};\n{(STATIC / 'runtime.js').read_text('utf-8')}}}\n"
    folder.write(RUNTIME, [script.encode()])


def stays_in_place(targets: Targets, file: Planned) -> bool:
    """Whether a plain server finds it under its old path."""
    own = targets.plan.roots[urls.host_of(file.url)] + file.url.split("/", 3)[3]
    if not own or own.endswith("/"):
        own += INDEX
    return file.capture.method == "GET" and quote(file.path, "/!$&'()*+,;=@~[]") == own


def _moved(targets: Targets) -> Iterator[tuple[str, dict[str, object]]]:
    plan, archive = targets.plan, targets.plan.snapshot.archive
    posted = (each.capture for each in plan.files() if each.capture.method != "GET")
    requests = {
        (capture.file, capture.offset): request_of(archive, capture, end)
        for capture, end in in_file_order(archive, posted)
    }
    for file in plan.files():
        capture = file.capture
        entry: dict[str, object] = {"path": quote(file.path), "time": capture.time // 1_000_000}
        if request := requests.get((capture.file, capture.offset)):
            yield file.url, entry | {"body": request.body.decode(errors="replace")}
        elif file.is_variant:
            entry["headers"] = variants.set_by_script(capture.variant)
            yield file.url, entry
            # A script may take the address from a link, which now names the page's file.
            if page := plan.path_of(file.url):
                name = page.removeprefix(plan.roots[urls.host_of(file.url)])
                yield f"{urls.origin_of(file.url)}/{quote(name)}", entry
        elif capture.method == "GET" and not capture.location:
            is_plain_page = capture.media_type == "text/html" and "?" not in file.url
            is_search = is_plain_page and rules.ignores_search(archive, file.url)
            if is_search or not stays_in_place(targets, file):
                yield file.url, entry | ({"ignoresQuery": True} if is_search else {})
    for redirect in plan.redirects():
        if path := targets.path_of(redirect.url):
            yield redirect.url, {"path": quote(path), "time": redirect.time // 1_000_000}


def _row(url: str, entry: dict[str, object]) -> tuple[int, str, str]:
    address, _, query = url.partition("://")[2].partition("?")
    return zlib.adler32(address.encode()), address, json.dumps(entry | {"query": query})
