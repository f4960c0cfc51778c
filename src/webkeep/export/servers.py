"""Rules with which nginx or Apache keep a retired site's old URLs, redirects and content types."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from webkeep import urls
from webkeep.export.links import Targets
from webkeep.export.names import OWN
from webkeep.export.runtime import stays_in_place
from webkeep.model.exchange import FTP_LISTING

ServerName = Literal["nginx", "apache"]
PATHS = {"nginx": f"{OWN}/nginx.conf", "apache": ".htaccess"}
_LONGEST_RULE = 3000
"""nginx reads no longer parameter."""
_USUAL_TYPES = {"html": "text/html", "js": "text/javascript", "json": "application/json", "css": "text/css"}


class _Rule(NamedTuple):
    """A redirect to `target`, or else the type of a file whose extension would give it another."""

    path: str
    query: str
    target: str = ""
    media_type: str = ""


def server_config(server: ServerName, targets: Targets, complain: Callable[[str], None]) -> Iterator[bytes]:
    """For a mirror at the top of the start page's host."""
    database, types = targets.plan.database, _types(targets)
    database.execute(
        "CREATE TABLE rules (path, query, target, type, PRIMARY KEY (path, query, type)) WITHOUT ROWID"
    )
    wanted = chain(_redirects(targets, complain), _odd_types(targets, types))
    database.executemany("INSERT OR IGNORE INTO rules VALUES (?, ?, ?, ?)", wanted)
    rules = map(_Rule._make, database.execute("SELECT * FROM rules ORDER BY path, query"))
    return (f"{line}\n".encode() for line in (_nginx if server == "nginx" else _apache)(rules, types))


def _redirects(targets: Targets, complain: Callable[[str], None]) -> Iterator[_Rule]:
    """They redirect, since a page's links are relative to where its file lies."""
    plan = targets.plan
    moved = (
        (each.url, each.path)
        for each in plan.files()
        if not (
            each.capture.location
            or each.is_variant
            or each.capture.method != "GET"
            or stays_in_place(targets, each)
        )
    )
    sent_on = ((each.url, targets.path_of(each.url) or each.location or "") for each in plan.redirects())
    for url, path in chain(moved, sent_on):
        old, query = unquote(urls.path_of(url)), url.partition("?")[2]
        if plan.roots[urls.host_of(url)] or old == "/" + path:
            continue
        if not old.isprintable() or "\ufffd" in old or 4 * len(url) >= _LONGEST_RULE:
            complain(f"No rule keeps {url}: a server cannot read so long or odd an address.")
        else:
            yield _Rule(old, query, quote(path, ":/?=&%+,;@") if urls.is_web(path) else "/" + quote(path))


def _types(targets: Targets) -> dict[str, str]:
    """The commonest for each extension."""
    counts = Counter((extension, media_type) for _, extension, media_type in _typed_files(targets))
    return dict(pair for pair, _ in reversed(counts.most_common())) | _USUAL_TYPES


def _odd_types(targets: Targets, types: dict[str, str]) -> Iterator[_Rule]:
    """A feed and a sitemap, say, both end in .xml."""
    for path, extension, media_type in _typed_files(targets):
        if extension not in _USUAL_TYPES and media_type != types[extension]:
            yield _Rule("/" + path, "", media_type=media_type)


def _typed_files(targets: Targets) -> Iterator[tuple[str, str, str]]:
    for file in targets.plan.files():
        extension, media_type = file.path.rpartition(".")[2].lower(), file.capture.media_type
        if extension.isalnum() and media_type and media_type != FTP_LISTING and not file.capture.location:
            yield file.path, extension, media_type


def _pattern(text: str) -> str:
    """It matches just that text, and has no character that means anything to either server."""
    return re.sub(rb"[^\w/=,-]", lambda odd: b"\\x%02x" % odd[0][0], text.encode()).decode()


def _nginx(rules: Iterator[_Rule], types: dict[str, str]) -> Iterator[str]:
    yield "# Include this in the server block whose root is the mirror."
    yield from ("absolute_redirect off;", "default_type application/octet-stream;", "types {")
    yield from (f"    {media_type} {extension};" for extension, media_type in sorted(types.items()))
    yield "}"
    for path, alike in groupby(rules, lambda rule: rule.path):
        yield 'location = "{}" {{'.format(path.replace("\\", "\\\\").replace('"', '\\"'))
        for _, query, target, media_type in alike:
            if media_type:
                yield f"    types {{}} default_type {media_type};"
            else:
                yield f'    if ($args ~ "^{_pattern(query)}$") {{ return 301 "{target}"; }}'
        yield "}"


def _apache(rules: Iterator[_Rule], types: dict[str, str]) -> Iterator[str]:
    yield from ("Options -MultiViews", "RewriteEngine On")
    yield from (f"AddType {media_type} .{extension}" for extension, media_type in sorted(types.items()))
    for path, query, target, media_type in rules:
        yield f"RewriteCond %{{REQUEST_URI}} ^{_pattern(path)}$"
        if media_type:
            yield f"RewriteRule ^ - [T={media_type}]"
        else:
            escaped, flags = target.replace("%", "\\%"), "R=301,L,NE" if "?" in target else "R=301,L,NE,QSD"
            yield f"RewriteCond %{{QUERY_STRING}} ^{_pattern(query)}$"
            yield f"RewriteRule ^ {escaped} [{flags}]"
