"""A static search of a mirror, by Pagefind, for search boxes whose server is gone."""

import hashlib
import html
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from webkeep.archive.views.search import UNSPACED
from webkeep.export.destination import OutputFolder
from webkeep.export.names import OWN, quoted
from webkeep.export.page import SEARCH
from webkeep.export.plan import Plan, Planned
from webkeep.export.runtime import STATIC
from webkeep.export.snapshot import text_as_shown
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES
from webkeep.extract.text import added_lines
from webkeep.model.errors import ArchiveError, WebkeepError

_OWN_WEIGHT, _QUOTED_WEIGHT = 3, 0.1
_START_OF_A_LINE = 30
"""An excerpt begins as its page's text does, and may end anywhere."""
_SHORTEST_NAME = 3


def write_search(plan: Plan, folder: OutputFolder, scratch: Path) -> None:
    """Pagefind is given the pages' text, as their scripts showed it. The caller removes `scratch`."""
    from pagefind_bin import get_executable

    scratch.mkdir(exist_ok=True)
    texts, index = OutputFolder(scratch / "texts"), OutputFolder(scratch / "index")
    for number, page in enumerate(_Texts(plan).as_pages()):
        texts.write(f"{number // 1000}/{number}.html", [page.encode(errors="replace")])
    options = ["--site", "texts", "--output-path", "index", "--force-language", "en", "--silent"]
    done = subprocess.run(
        [get_executable(), *options], cwd=scratch, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise WebkeepError(f"Pagefind could not build the mirror's search: {done.stderr.strip()[-300:]}")
    for name in index.files():
        if "-ui" not in name and "highlight" not in name:
            folder.write(f"{OWN}/pagefind/{name}", [(index.root / name).read_bytes()])
    page = (STATIC / "search.html").read_text("utf-8").replace("UNSPACED", UNSPACED.pattern)
    folder.write(SEARCH, [page.encode()])


class _Texts:
    """Tells a page's own lines from those that it quotes.

    A page is named by the lines of its text that its title holds. Where another page has such a name, and
    then lines that the named page has too, it quotes them. Of pages with one name, the plainest has it.
    """

    def __init__(self, plan: Plan) -> None:
        self._database = database = plan.database
        self._text_of = lru_cache(200)(self._read_text)
        database.executescript(
            "CREATE TABLE texts (id INTEGER PRIMARY KEY, rank, path, title, text, address);"
            "CREATE TABLE names (name TEXT PRIMARY KEY, page INT) WITHOUT ROWID;"
            "CREATE TABLE originals (digest BLOB PRIMARY KEY, page INT) WITHOUT ROWID"
        )
        for page in filter(_is_searched, plan.files()):
            with suppress(ArchiveError):
                self._add(page, text_as_shown(plan.snapshot.archive, page.capture, page.url))
        for number, _, title, text, _ in self._plainest_first():
            names = (line for line in text.split("\n") if len(line) >= _SHORTEST_NAME and line in title)
            database.executemany(
                "INSERT OR IGNORE INTO names VALUES (?, ?)", ((name, number) for name in names)
            )

    def as_pages(self) -> Iterator[str]:
        """Of one that all but repeats another, only the lines that differ are searched."""
        for number, path, title, text, address in self._plainest_first():
            lines, heading = list(self._weighed(number, text)), f"<h1>{_indexable(title)}</h1>"
            if (added := self._added_to_original(number, title, text, address)) is not None:
                lines, heading = [(line, _QUOTED_WEIGHT) for line in added], ""
            # Pagefind searches these too, so they are given in a form that has no words.
            meta = "".join(
                f'<meta data-pagefind-meta="{name}[content]" content="x{value.encode().hex()}">'
                for name, value in (("path", path), ("name", title))
            )
            body = "".join(
                f'<p data-pagefind-weight="{weight}">{_indexable(line)}</p>' for line, weight in lines
            )
            if heading or body:
                yield f'<html><head><meta charset="utf-8">{meta}</head><body>{heading}{body}</body></html>'

    def _added_to_original(self, page: int, title: str, text: str, address: str) -> list[str] | None:
        """None if it repeats no page that has the same title, and the same text or the same path."""
        execute, lines = self._database.execute, text.split("\n")
        for key in (text, address):
            digest = hashlib.blake2b(f"{title}\n{key}".encode(), digest_size=16).digest()
            if not execute("INSERT OR IGNORE INTO originals VALUES (?, ?)", [digest, page]).rowcount:
                query = "SELECT text FROM originals JOIN texts ON id = page WHERE digest = ?"
                original = execute(query, [digest]).fetchone()[0].split("\n")
                if (added := added_lines(lines, original)) is not None:
                    return added
        return None

    def _add(self, page: Planned, lines: list[str]) -> None:
        title = " ".join((page.capture.title or "").split())
        text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
        rank = (page.url.count("=") << 16) + len(page.url)
        row = [
            rank,
            quoted(page.path),
            title or page.url,
            text.encode(errors="replace").decode(),
            page.url.partition("?")[0],
        ]
        self._database.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def _plainest_first(self) -> Iterator[tuple[int, str, str, str, str]]:
        return self._database.execute("SELECT id, path, title, text, address FROM texts ORDER BY rank, id")

    def _weighed(self, page: int, text: str) -> Iterator[tuple[str, float]]:
        named = page
        for line in text.split("\n"):
            row = self._database.execute("SELECT page FROM names WHERE name = ?", [line]).fetchone()
            named = row[0] if row else named
            is_quoted = named != page and line[:_START_OF_A_LINE] in self._text_of(named)
            yield line, _QUOTED_WEIGHT if is_quoted else _OWN_WEIGHT

    def _read_text(self, page: int) -> set[str]:
        (text,) = self._database.execute("SELECT text FROM texts WHERE id = ?", [page]).fetchone()
        return {line[:_START_OF_A_LINE] for line in text.split("\n")}


def _is_searched(page: Planned) -> bool:
    capture = page.capture
    is_a_page = capture.media_type in (*HTML_TYPES, PDF) and capture.method == "GET"
    return is_a_page and capture.is_plain and not (page.is_variant or capture.location)


def _indexable(text: str) -> str:
    """Where words have no spaces, each character is one, and `search.html` asks for them side by side."""
    return html.escape(text if text.isascii() else re.sub(UNSPACED, r" \1 ", text))
