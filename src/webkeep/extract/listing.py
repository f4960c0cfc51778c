"""The listings of FTP folders, in the forms of Unix and of Windows."""

import re
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from webkeep.extract.document import Document
from webkeep.model.links import Findings, Kind
from webkeep.urls import path_of

_UNIX = re.compile(
    rb"(?P<type>[-dl])[-\w]{9}\S?(?: +\S+){1,3}? +(?P<size>\d+) +"
    rb"(?P<date>\S+ +\d\d? +[\d:]{4,5}|\d{4}-\d\d-\d\d \d\d:\d\d) (?P<name>.+)"
)
_WINDOWS = re.compile(
    rb"(?P<date>[\d/-]{8,10} +[\d:]+ ?(?:[AP]M)?) +(?:(?P<type><DIR>)|(?P<size>[\d,]+)) +(?P<name>.+)"
)


class FolderEntry(NamedTuple):
    name: str
    url: str
    size: int | None
    """None for a folder."""
    date: str


def entries_of(document: Document) -> list[FolderEntry]:
    listed = []
    for line in document.content.splitlines():
        if match := _UNIX.match(line) or _WINDOWS.match(line):
            name = match["name"].partition(b" -> ")[0] if match["type"] == b"l" else match["name"]
            slash = "/" * (match["type"] in (b"d", b"<DIR>"))
            if name not in (b".", b".."):
                url = document.url + quote_from_bytes(name, "!$&'()+,=@~") + slash
                size = None if slash else int(match["size"].replace(b",", b"")[:18] or 0)
                date = match["date"].decode("latin-1")
                listed.append(FolderEntry(name.decode(errors="replace") + slash, url, size, date))
    return listed


def extract_listing(document: Document, found: Findings) -> None:
    listed = entries_of(document)
    found.title = f"Index of {path_of(document.url)}"
    found.links.setdefault(Kind.PAGE, []).extend(each.url for each in listed)
    if not listed and document.content.strip().count(b"\n") > 2:
        found.problem = "the server lists its files in an unknown form"
