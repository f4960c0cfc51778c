"""The table of media: each distinct picture, sound and video, with a picture's dimensions."""

import io
import re
import sqlite3
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

from sqlalchemy import ColumnElement, or_

from webkeep.archive.captures import IS_WEB, Capture
from webkeep.archive.views.database import View
from webkeep.db.schema import captures
from webkeep.extract import coding
from webkeep.extract.playlists import is_playlist
from webkeep.model.errors import ArchiveError

KINDS = ("image", "video", "audio")
_HEAD_SIZE = 1 << 20
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "ICO", "BMP", "TIFF")
_IS_SEGMENT = re.compile(r"\.(?:ts|m4s|cmf[av])$|/init[^/]*\.mp4$").search
_SVG = re.compile(rb"<svg\b[^<>]{0,5000}>")
_LENGTH = rb"""\s%s=["']([\d.]{1,9})(?:px)?["']"""
_VIEW_BOX = re.compile(rb"""viewBox=["'](?:[-\d.]+[ ,]+){2}([\d.]{1,9})[ ,]+([\d.]{1,9})""")


class Medium(NamedTuple):
    url: str
    time: int
    kind: str
    media_type: str
    size: int
    width: int | None
    height: int | None


class Media(View):
    name = "media-1"
    batch = 500
    tables: ClassVar = {
        "media": "CREATE TABLE IF NOT EXISTS media"
        " (digest TEXT UNIQUE, url, time, kind, media_type, size, width, height, area);"
        " CREATE INDEX IF NOT EXISTS by_area ON media (kind, area, size)"
    }

    def wanted(self) -> list[ColumnElement[bool]]:
        c = captures.c
        is_medium = or_(*(c.media_type.startswith(kind + "/") for kind in KINDS))
        is_listed = c.media_type.endswith("mpegurl") | (c.media_type == "application/dash+xml")
        return [IS_WEB, c.status == 200, is_medium | is_listed]

    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None:
        for each in batch:
            is_known = database.execute("SELECT 1 FROM media WHERE digest = ?", [each.digest]).fetchone()
            if is_known or _IS_SEGMENT(each.url.partition("?")[0]) or each.media_type.endswith("mp2t"):
                continue
            kind = "video" if is_playlist(each.url, each.media_type) else each.media_type.partition("/")[0]
            width, height = self._dimensions(each) if kind == "image" else (None, None)
            row = Medium(each.url, each.time, kind, each.media_type, each.size, width, height)
            area = (width or 0) * (height or 0)
            database.execute("INSERT INTO media VALUES (?,?,?,?,?,?,?,?,?)", (each.digest, *row, area))

    def counts(self) -> dict[str, int]:
        return dict(self.query("SELECT kind, count(*) FROM media GROUP BY kind"))

    def rows(self, kind: str, text: str, least_width: int, limit: int, offset: int = 0) -> list[Medium]:
        """The largest first. `text` is part of the URL."""
        sql = f"SELECT {', '.join(Medium._fields)} FROM media WHERE kind = ? AND instr(lower(url), ?)"
        sql += " AND ifnull(width, 0) >= ? ORDER BY area DESC, size DESC LIMIT ? OFFSET ?"
        return list(map(Medium._make, self.query(sql, kind, text.lower(), least_width, limit, offset)))

    def _dimensions(self, capture: Capture) -> tuple[int | None, int | None]:
        with suppress(ArchiveError):
            start, _ = coding.read_up_to(self._archive.content(capture), _HEAD_SIZE)
            return dimensions_of(start) or (None, None)
        return None, None


def dimensions_of(start: bytes) -> tuple[int, int] | None:
    """From the start of a picture's file. Nothing is decoded."""
    from PIL import Image

    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # Pillow fails in many ways.
        if svg := _SVG.search(start, 0, 20_000):
            width, height = (re.search(_LENGTH % name, svg[0]) for name in (b"width", b"height"))
            sides = (width[1], height[1]) if width and height else _VIEW_BOX.findall(svg[0])[0]
            return round(float(sides[0])), round(float(sides[1]))
        with Image.open(io.BytesIO(start), formats=_FORMATS) as image:
            return image.size
    return None
