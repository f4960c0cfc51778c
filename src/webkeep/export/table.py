"""The table by which a mirror's script finds files. `page/table.js` reads it.

| Key | Entries |
|---|---|
| A host and a path | One for each request: its `query`, a posted `body`, and the answer |
| `/` and a file's path | That of a file which is not where its address says |
| `#` and an address without its numbers | Pictures: their `numbers`, and which are `sizes` |
| `@` and a page's address | The file of its WebSockets' conversations |

An entry has a `path` only if that is not its address's. What a script may read of the answer is in `status`,
`headers` and `cookies`, and an error has its `text` in place of a file. `asked` holds the headers that a
script set, and with `isVariant` it is only for requests that have them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from urllib.parse import parse_qsl

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.archive.requests import previous_ends, request_of
from webkeep.export.links import Targets
from webkeep.export.names import quoted
from webkeep.export.plan import Planned
from webkeep.extract import coding
from webkeep.model.errors import ArchiveError
from webkeep.model.headers import Headers
from webkeep.policy import variants
from webkeep.policy.masking import mask_fields
from webkeep.policy.secrets import is_secret_header
from webkeep.replay import sizes
from webkeep.replay.answer import Answer
from webkeep.replay.cookies import public_cookies

Entry = dict[str, object]

_ENTRIES_IN_A_PART = 2000
_LONGEST_ERROR = 2000
_IS_NO_DATA = re.compile(r"(?:image|audio|video|font)/|text/css|.*(?:javascript|ecmascript|font)").match
_NOT_FOR_SCRIPTS = re.compile(
    r"date|server|via|etag|set-cookie|cache-control|x-powered-by|x-(?:frame|content-type)-options|x-xss-protection"
    r"|(?:access-control|cross-origin|cf|x-amz|x-cache)\b.*|.*-policy"
).fullmatch


class Table:
    def __init__(self, targets: Targets) -> None:
        self.changes_pages: set[str] = set()
        """Headers with which a script was given something other than the page at that address."""
        self._targets = targets
        self._plan = plan = targets.plan
        self._archive = plan.snapshot.archive
        captures = (each.capture for each in chain(plan.files(), plan.fileless()))
        posted = {(each.file, each.offset): each for each in captures if each.method != "GET"}
        self._requests = {
            (name, offset): request_of(self._archive, posted[name, offset], end)
            for name in {name for name, _ in posted}
            for offset, end in previous_ends(self._archive, name)
            if (name, offset) in posted
        }
        plan.database.executescript(
            "CREATE TABLE entries (key TEXT, entry TEXT);"
            "CREATE TABLE pictures (shape TEXT, path TEXT, capture TEXT)"
        )
        for file in chain(plan.files(), plan.fileless()):
            with suppress(ArchiveError):  # The export has reported it.
                self._add_request(file)
        self._add_sizes()

    def add(self, key: str, entry: Entry) -> None:
        given = {name: value for name, value in entry.items() if value or name == "body"}
        compact = json.dumps(given, separators=(",", ":"))
        self._plan.database.execute("INSERT INTO entries VALUES (?, ?)", [key, compact])

    def parts(self) -> Iterator[tuple[str, str]]:
        """Each as its first key and its JSON. Neighbours share a part, so a page needs few."""
        rows = self._plan.database.execute("SELECT key, entry FROM entries ORDER BY key, rowid")
        first, members, count = "", list[str](), 0
        for key, alike in groupby(rows, lambda row: row[0]):
            if count >= _ENTRIES_IN_A_PART:
                yield first, f"{{{','.join(members)}}}"
                first, members, count = key, [], 0
            entries = [entry for _, entry in alike]
            members.append(f"{json.dumps(key)}:[{','.join(entries)}]")
            count += len(entries)
        yield first, f"{{{','.join(members)}}}"

    def _add_request(self, file: Planned) -> None:
        capture, (address, _, query) = file.capture, file.url.partition("?")
        answer, path = capture, file.path
        if capture.location:
            answer, path = self._plan.snapshot.final(capture.location) or capture, ""
        if capture.status < 400 and not (path := path or self._targets.path_of(answer.url) or ""):
            return
        kind = _kind_of(answer)
        entry = self._answer(answer) | {
            "kind": kind,
            "query": query,
            "redirectsTo": capture.location and answer.url,
        }
        entry |= {"asked": variants.set_by_script(capture.variant), "isVariant": file.is_variant}
        if path and quoted(path) != self._plan.own_path(address):
            entry["path"] = quoted(path)
        if query or capture.method != "GET":
            entry["time"] = capture.time // 1_000_000
        if capture.method != "GET":
            request = self._requests.get((capture.file, capture.offset))
            entry["body"] = mask_fields(request.body).decode(errors="replace") if request else ""
        elif query and kind and not self._plan.is_like(capture, address):
            entry["variesBy"] = sorted({name for name, _ in parse_qsl(query, keep_blank_values=True)})
        entry["ignoresQuery"] = file.url in self._targets.ignoring_queries
        self.add(address.partition("://")[2], entry)
        if file.path and not capture.location:
            self._add_file(file, kind)

    def _add_file(self, file: Planned, kind: str | None) -> None:
        path = quoted(file.path)
        if "?" in file.url or file.url.endswith("/") or path != self._plan.own_path(file.url):
            self.add(f"/{path}", {"kind": kind})
        if file.is_variant and (self._plan.path_of(file.url) or "").endswith((".html", ".htm")):
            asked = variants.set_by_script(file.capture.variant)
            self.changes_pages.update(asked.keys() - {"accept"})
        if kind == "picture" and file.capture.method == "GET":
            row = [sizes.shape_of(file.url), path, json.dumps(file.capture)]
            self._plan.database.execute("INSERT INTO pictures VALUES (?, ?, ?)", row)

    def _answer(self, capture: Capture) -> Entry:
        is_a_page = "html" in capture.media_type and capture.variant in (None, variants.NAVIGATION)
        if capture.status < 400 and (
            _IS_NO_DATA(capture.media_type) or (is_a_page and capture.method == "GET")
        ):
            return {}
        headers = Headers(self._archive.head(capture))
        passed_on = Answer(capture.status, headers, {}, ()).headers_for_a_browser("")
        readable = {
            name.lower(): value
            for name, value in passed_on
            if not (_NOT_FOR_SCRIPTS(name.lower()) or is_secret_header(name.encode())) and value.isascii()
        }
        if "html" in capture.media_type:
            readable["content-type"] = f"{capture.media_type}; charset=utf-8"
        entry: Entry = {"headers": list(readable.items()), "cookies": public_cookies(headers)}
        if capture.status >= 400:
            text = coding.read_up_to(self._archive.content(capture), _LONGEST_ERROR)[0]
            entry["text"] = text.decode(errors="replace") if 0 < len(text) <= _LONGEST_ERROR else " "
        return entry | {"status": min(capture.status, 599) if capture.status not in (200, 206) else None}

    def _add_sizes(self) -> None:
        rows = self._plan.database.execute("SELECT shape, path, capture FROM pictures ORDER BY shape")
        for shape, alike in groupby(rows, lambda row: row[0]):
            paths = {Capture(*json.loads(capture)): path for _, path, capture in alike}
            for picture, numbers, places in sizes.sizes_among(self._archive, list(paths)):
                entry: Entry = {
                    "kind": "picture",
                    "path": paths[picture],
                    "numbers": numbers,
                    "sizes": places,
                }
                self.add(f"#{urls.host_of(picture.url)}{shape.removeprefix(urls.origin_of(shape))}", entry)


def _kind_of(capture: Capture) -> str | None:
    if capture.status >= 400:
        return None
    if capture.media_type.startswith("image/"):
        return "picture"
    if "html" in capture.media_type:
        return "page"
    return "download" if capture.variant == variants.NAVIGATION else None
