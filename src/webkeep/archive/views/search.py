"""Full-text search, in any language."""

import math
import re
import sqlite3
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from typing import ClassVar, NamedTuple

from sqlalchemy import ColumnElement

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import IS_RENDERED_TEXT, IS_WEB, RENDERED_TEXT, Capture, of_url
from webkeep.archive.metadata.listings import form_answer
from webkeep.archive.views.database import View
from webkeep.archive.views.pages import Pages
from webkeep.db.schema import captures
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES
from webkeep.model.errors import ArchiveError, UsageError

MAX_TERMS = 50
MAX_QUERY = 1000

# Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean do not set their words apart with spaces. Each
# character is indexed as a word, and a query asks for them side by side, which finds any substring.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff])"
)
_GAP, _OPEN, _CLOSE = "\x1f", "\x02", "\x03"
# Our own marks, soft hyphens, and the vowel points that Hebrew and Arabic may or may not be written with.
_UNSEARCHED = re.compile("[\x00-\x08\x1f\xad\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\ud800-\udfff]")
_TERM = re.compile(r'(-?)(?:["\u201c\u201e]([^"\u201c-\u201e]*)["\u201c\u201d]|(\S+))')
# The tokenizer takes accents off Latin letters alone, unless they are written apart.
_LOOSELY_ACCENTED = re.compile("[\u0401\u0451\u0386-\u0390\u03aa-\u03b0\u03ca-\u03ce]")
_STEMMED = re.compile(r"\b[a-z]{3,40}\b").findall
_MOST_COMPLETIONS, _MOST_TITLED, _MOST_HOMES, _AT_A_TIME = 100, 5000, 50, 200


class _Row(NamedTuple):
    id: int
    url: str
    time: int
    title: str
    answer: str
    ids: str
    """The ids of all its versions that match, with commas between."""


class Hit(NamedTuple):
    url: str
    time: int
    title: str
    snippet: list[str]
    """Plain text and matched words by turns, starting with plain."""
    is_posted: bool = False
    """Whether the page answered a posted form."""


class TextIndex(View):
    """Holds each distinct text of each URL once: as it was sent, and as the browser showed it."""

    name = "text-3"
    batch = 100
    tables: ClassVar = {
        "versions": "CREATE TABLE IF NOT EXISTS versions"
        " (id INTEGER PRIMARY KEY, url, digest, site, time, title, answer, UNIQUE (url, digest, answer))",
        "texts": "CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (title, body,"
        " tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'\")",
        # The index has only stems, which a prefix may run past.
        "words": "CREATE TABLE IF NOT EXISTS words (word TEXT PRIMARY KEY) WITHOUT ROWID",
    }

    def wanted(self) -> list[ColumnElement[bool]]:
        c = captures.c
        is_text = c.media_type.in_([*HTML_TYPES, PDF, "text/plain", "text/markdown"])
        is_page = IS_WEB & (c.status == 200) & (c.method == "GET") & is_text & ~c.url.endswith("/robots.txt")
        return [is_page | IS_RENDERED_TEXT]

    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None:
        words: set[str] = set()
        for capture in filterfalse(self._is_beside_a_page, batch):
            url = capture.url.removeprefix(RENDERED_TEXT)
            answer = form_answer(self._archive, url, capture.time) if url != capture.url else None
            # A link cannot send a route's fragment, so it names the answer by that one's own time.
            moment = answer.time if answer and "#" in url else capture.time
            version = (url, capture.digest, moment, answer.digest if answer else "")
            seen = database.execute(
                "UPDATE versions SET time = max(time, ?3) WHERE url = ?1 AND digest = ?2 AND answer = ?4",
                version,
            )
            if not seen.rowcount:
                body = ""
                with suppress(ArchiveError):  # A damaged record must not stop the search of all others.
                    body = "\n".join(self._archive.text(capture))
                new = database.execute(
                    "INSERT INTO versions (url, digest, time, answer, site, title) VALUES (?, ?, ?, ?, ?, ?)",
                    (*version, urls.site_of(url), capture.title or ""),
                )
                texts = (new.lastrowid, _indexable(capture.title or ""), _indexable(body))
                database.execute("INSERT INTO texts (rowid, title, body) VALUES (?, ?, ?)", texts)
                words.update(_STEMMED(_unaccented(f"{capture.title} {body}")))
        database.executemany("INSERT OR IGNORE INTO words VALUES (?)", zip(words))

    def search(
        self,
        words: str,
        site: str | None = None,
        limit: int = 20,
        offset: int = 0,
        pages: Pages | None = None,
        readable: Archive | None = None,
        seconds: float = math.inf,
    ) -> list[Hit]:
        """The best first, with each URL once, in its latest version that matches.

        Each answer to a posted form is a page of its own. `site` is any URL of it, and takes in its
        subdomains. With `pages`, what is folded is left out, and a home page leads if its title matches.
        With `readable`, only what that has is found. It is refused if it takes more than `seconds`.
        """
        deadline = time.monotonic() + seconds
        with self.database() as database:
            if not (query := _fts_query(database, words)):
                return []
            rows = _matching(database, query, site, deadline)

            def shown(rows: Iterable[_Row]) -> Iterator[_Row]:
                for row in rows:
                    _check(deadline)
                    yield from filter(None, [_as_readable(database, readable, row) if readable else row])

            # Words that only a frame holds must still be found.
            has_a_page = pages and next(shown(_as_pages(rows, pages, words)), None)
            ordered = shown(_as_pages(rows, pages, words) if pages and has_a_page else rows)
            return [
                Hit(row.url, row.time, row.title, _snippet(database, query, row.id), bool(row.answer))
                for row in islice(ordered, offset, offset + limit)
            ]


def _matching(database: sqlite3.Connection, query: str, site: str | None, deadline: float) -> list[_Row]:
    database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    try:
        # The LIMIT keeps SQLite from merging the two queries, which bm25 does not allow.
        rows = database.execute(
            """SELECT id, url, max(time), versions.title, answer, group_concat(id) FROM
               (SELECT rowid AS id, bm25(texts, 8, 1) AS score FROM texts WHERE texts MATCH ?1 LIMIT -1)
               JOIN versions USING (id)
               WHERE ?2 IS NULL OR substr('.' || site, -length(?2) - 1) = '.' || ?2
               GROUP BY url, answer ORDER BY score, url""",
            (query, site and urls.site_of(site)),
        )
        return list(map(_Row._make, rows))
    finally:
        database.set_progress_handler(None, 0)
        _check(deadline)


def _check(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise UsageError("Too many pages contain those words. Add a rarer word.")


def _as_readable(database: sqlite3.Connection, readable: Archive, row: _Row) -> _Row | None:
    """Its latest version that matches and can be read. The index knows no restrictions."""
    versions = dict(database.execute(f"SELECT digest, id FROM versions WHERE id IN ({row.ids})").fetchall())
    found = (
        readable.first(of_url(url).where(captures.c.digest.in_(versions)).order_by(captures.c.time.desc()))
        for url in (row.url, RENDERED_TEXT + row.url)
    )
    if latest := max(filter(None, found), key=lambda each: each.time, default=None):
        moment = row.time if row.answer else latest.time
        return row._replace(id=versions[latest.digest], time=moment, title=latest.title or "")
    return None


def _as_pages(rows: list[_Row], pages: Pages, words: str) -> Iterator[_Row]:
    sought = set(re.findall(r"\w+", words.casefold()))
    titled = (row for row in rows if sought <= set(re.findall(r"\w+", row.title.casefold())))
    sites = list(dict.fromkeys(urls.site_of(row.url) for row in islice(titled, _MOST_TITLED)))[:_MOST_HOMES]
    homes = {
        home.url
        for home in map(pages.home_of, sites)
        if home and sought <= set(re.findall(r"\w+", home.title.casefold()))
    }
    yield from (row for row in rows if row.url in homes)
    for start in range(0, len(rows), _AT_A_TIME):
        some = rows[start : start + _AT_A_TIME]
        folded = {url for url, page in pages.among([row.url for row in some]).items() if page.is_folded}
        yield from (row for row in some if row.url not in homes and (row.answer or row.url not in folded))


def _snippet(database: sqlite3.Connection, query: str, text_id: int) -> list[str]:
    (text,) = database.execute(
        "SELECT snippet(texts, 1, ?, ?, '\u2026', ?) FROM texts WHERE texts MATCH ? AND rowid = ?",
        (_OPEN, _CLOSE, 64 if _GAP in query else 30, query, text_id),
    ).fetchone()
    return re.split(
        f"[{_OPEN}{_CLOSE}]", " ".join(unicodedata.normalize("NFC", text.replace(_GAP, "")).split())
    )


def _indexable(text: str) -> str:
    text = _UNSEARCHED.sub("", text)
    if text.isascii():
        return text
    text = _LOOSELY_ACCENTED.sub(
        lambda each: unicodedata.normalize("NFD", each[0]), unicodedata.normalize("NFKC", text)
    )
    return UNSPACED.sub(f"{_GAP}\\1{_GAP}", text)


def _unaccented(text: str) -> str:
    return (
        text.lower()
        if text.isascii()
        else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    )


def _with_completions(database: sqlite3.Connection, prefix: str, quoted: str) -> str:
    start = _unaccented(prefix)
    query = "SELECT word FROM words WHERE word BETWEEN ?1 AND ?1 || '~' ORDER BY length(word) LIMIT ?2"
    found = database.execute(query, [start, _MOST_COMPLETIONS]) if _STEMMED(start) == [start] else ()
    return "(" + " OR ".join([f"{quoted}*", *(f'"{word}"' for (word,) in found)]) + ")"


def _fts_query(database: sqlite3.Connection, words: str) -> str:
    """All words must be there. Quotes make a phrase, a final * a prefix, and a leading - rules a word out."""
    terms = _TERM.findall(words)
    if len(terms) > MAX_TERMS or len(words) > MAX_QUERY:
        raise UsageError(
            f"A search may have at most {MAX_TERMS} words and {MAX_QUERY:,} characters. Shorten it."
        )
    wanted: list[str] = []
    unwanted: list[str] = []
    for minus, phrase, word in terms:
        text = _indexable(phrase or word)
        if re.search(r"[^\W_]", text):
            quoted = '"' + text.replace('"', " ") + '"'
            quoted = _with_completions(database, word.rstrip("*"), quoted) if word.endswith("*") else quoted
            (unwanted if minus and not word.startswith("-") else wanted).append(quoted)
    if not wanted:  # Someone who searches for "-v" means the word.
        return " AND ".join(unwanted)
    return " NOT ".join([f"({' AND '.join(wanted)})", *unwanted])
