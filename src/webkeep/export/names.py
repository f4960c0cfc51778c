"""File names for URLs that are valid and distinct on Linux, macOS and Windows."""

import hashlib
import mimetypes
import re
import sqlite3
import unicodedata
from itertools import count
from urllib.parse import quote, unquote

from webkeep import urls
from webkeep.model.exchange import FTP_LISTING

OWN = "_webkeep"
"""The folder of the files that no site has."""
HOSTS = "_hosts"
INDEX = "index.html"
_LONGEST_NAME, _LONGEST_QUERY, _LONGEST_PATH = 100, 60, 190
"""Bytes. Windows allows 260 for a path with its destination."""
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d¹²³]) *(?:\.|$)", re.IGNORECASE)
# Some servers run a file that has one of these anywhere in its name.
_PROGRAM = re.compile(r"\.(?=(?:php\d?|phtml|phar|cgi|pl|py|aspx?|ashx|jsp|cfm|shtml)\.)", re.IGNORECASE)
_RUNS = frozenset({".php", ".phtml", ".phar", ".cgi", ".asp", ".aspx", ".ashx", ".jsp", ".cfm", ".shtml"})
_ACTIVE = frozenset({".html", ".htm", ".xhtml", ".svg"})
_TYPES = mimetypes.MimeTypes()  # Python's own table, so that a mirror is the same on every machine.
_EXTENSIONS = {
    **dict.fromkeys(("text/html", FTP_LISTING), (".html", ".htm")),
    **dict.fromkeys(
        ("text/javascript", "application/javascript", "application/x-javascript"), (".js", ".mjs")
    ),
    **dict.fromkeys(("text/xml", "application/xml"), (".xml", ".xsl", ".xsd", ".mpd", ".rss", ".atom")),
    **dict.fromkeys(("application/rss+xml", "application/atom+xml"), (".xml", ".rss", ".atom")),
    **dict.fromkeys(("application/vnd.apple.mpegurl", "application/x-mpegurl", "audio/mpegurl"), (".m3u8",)),
    **dict.fromkeys(("image/x-icon", "image/vnd.microsoft.icon"), (".ico",)),
    **{f"font/{name}": (f".{name}",) for name in ("woff", "woff2", "ttf", "otf")},
    "application/json": (".json", ".map", ".webmanifest"),
    "application/xhtml+xml": (".xhtml",),
    "application/dash+xml": (".mpd",),
    "application/gzip": (".gz", ".tgz"),
    "image/webp": (".webp",),
    "image/avif": (".avif",),
    "text/markdown": (".md",),
    "video/mp4": (".mp4", ".m4s", ".m4v"),
}
_ANY_EXTENSION = ("", "text/plain", "application/octet-stream", "binary/octet-stream")


class Names:
    """Remembers what is taken in a table, so that memory stays flat."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE taken (folded TEXT PRIMARY KEY) WITHOUT ROWID")
        database.execute("CREATE TABLE folders (wanted TEXT PRIMARY KEY, path TEXT) WITHOUT ROWID")
        for name in (OWN, HOSTS, "_redirects", "_headers"):
            self.take(name)

    def take(self, path: str) -> bool:
        """False if a file or a folder has that name already, in any letter case."""
        folded = unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).upper().casefold())
        return bool(self._database.execute("INSERT OR IGNORE INTO taken VALUES (?)", [folded]).rowcount)

    def for_url(self, url: str, media_type: str, root: str, note: str | None = None) -> str:
        """Its own path below `root` where that will do. `note` stands in the name in place of its query."""
        address, _, query = url.partition("?")
        note = query if note is None else note
        *folders, leaf = _segments_of(address)
        stem, extension = _with_extension(leaf or "index", media_type)
        if extension == ".html" and leaf and not note and stem + extension != leaf:
            # As a folder, it keeps its address on any server.
            own = self._folder(root, [*folders, leaf], must_keep_name=True)
            if own is not None and self.take(own + INDEX):
                return own + INDEX
        return self._file(self._folder(root, folders) or "", stem + _as_a_suffix(note), extension, url)

    def for_download(self, url: str, name: str, media_type: str, root: str) -> str:
        """In a folder that is named for its address, so that it can keep the name that its server gave."""
        address, _, query = url.partition("?")
        *folders, leaf = _segments_of(address)
        folder = self._folder(root, [*folders, _not_a_program(leaf) + _as_a_suffix(query)]) or ""
        return self._file(folder, *_with_extension(name, media_type, keeps_its_own=True), url)

    def at_address(self, address: str, root: str) -> str | None:
        """For a page that a plain server gives at just that address, if nothing else lies there."""
        *folders, leaf = _segments_of(address)
        if not leaf.lower().endswith((".html", ".htm")):
            folders, leaf = [*folders, leaf] if leaf else folders, INDEX
        path = "/".join([*folders, leaf])
        is_usable = _usable(leaf, _LONGEST_NAME) == leaf and not _PROGRAM.search(leaf)
        is_usable = is_usable and len((root + path).encode()) <= _LONGEST_PATH
        is_free = (
            is_usable and f"{self._folder(root, folders)}{leaf}" == root + path and self.take(root + path)
        )
        return root + path if is_free else None

    def root_for(self, host: str, parent: str = HOSTS + "/") -> str:
        return self._folder(parent, [host]) or ""

    def _file(self, folder: str, stem: str, extension: str, salt: str) -> str:
        room = min(_LONGEST_NAME, _LONGEST_PATH - len(folder.encode()))
        return self._first_free(folder, _not_a_program(stem), extension, room, salt)

    def _folder(self, root: str, names: list[str], must_keep_name: bool = False) -> str | None:
        path = root
        for depth, name in enumerate(names):
            is_too_deep = len(path.encode()) + min(len(name.encode()), _LONGEST_NAME) > _LONGEST_PATH - 45
            is_last = depth == len(names) - 1
            if must_keep_name and (is_too_deep or (is_last and _usable(name, _LONGEST_NAME) != name)):
                return None
            wanted = f"{path}\0{'/'.join(names[depth:]) if is_too_deep else name}"
            known = self._database.execute("SELECT path FROM folders WHERE wanted = ?", [wanted]).fetchone()
            if known:
                (path,) = known
            else:
                path = self._first_free(path, name, "", 18 if is_too_deep else _LONGEST_NAME, wanted) + "/"
                self._database.execute("INSERT INTO folders VALUES (?, ?)", [wanted, path])
            if is_too_deep:
                break
        return path

    def _first_free(self, folder: str, stem: str, extension: str, room: int, salt: str) -> str:
        for attempt in count():
            mark = hashlib.sha256(f"{attempt} {salt}".encode()).hexdigest()[:6]
            is_plain = not attempt and len((stem + extension).encode()) <= room
            tail = extension if is_plain else f"-{mark}{extension}"
            if self.take(path := folder + _usable(_cut(stem, room - len(tail)) + tail, room)):
                break
        return path


def quoted(path: str) -> str:
    """A file's path as it is spelled in a URL."""
    return quote(path, "/=+@~")


def type_of(path: str) -> str:
    """What a plain server would say."""
    extension = "." + path.rpartition(".")[2].lower()
    usual = (media_type for media_type, extensions in _EXTENSIONS.items() if extension in extensions)
    return next(usual, None) or _TYPES.guess_type("file" + extension)[0] or "application/octet-stream"


def _segments_of(address: str) -> list[str]:
    return [unquote(each, errors="backslashreplace") for each in urls.path_of(address)[1:].split("/")]


def _not_a_program(name: str) -> str:
    return _PROGRAM.sub("_", name + ".")[:-1]


def _as_a_suffix(note: str) -> str:
    return "-" + re.sub(r"[^\w.=,+-]+", "_", unquote(note))[:_LONGEST_QUERY] if note else ""


def _with_extension(leaf: str, media_type: str, keeps_its_own: bool = False) -> tuple[str, str]:
    match = re.fullmatch(r"(.+)(\.[A-Za-z\d]{1,12})", leaf, re.DOTALL)
    stem, given = match.groups() if match else (leaf, "")
    fitting = _EXTENSIONS.get(media_type) or _TYPES.guess_all_extensions(media_type)
    is_unknown = keeps_its_own or media_type in _ANY_EXTENSION or not fitting
    if given.lower() in fitting or (is_unknown and given and given.lower() not in _RUNS | _ACTIVE):
        return stem, given
    return leaf, fitting[0] if fitting else ".json" if media_type.endswith("+json") else ".bin"


def _usable(name: str, room: int) -> str:
    if not name.isascii():
        name = "".join("_" if unicodedata.category(each) in ("Cn", "Cs") else each for each in name)
    name = _FORBIDDEN.sub("_", _cut(name, room)) or "_"
    return "_" + name if _RESERVED.match(name) else name


def _cut(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")
