"""Rules with which a server or a host keeps a retired site's old URLs, redirects and content types."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from webkeep import urls
from webkeep.export.destination import OutputFolder
from webkeep.export.links import Targets
from webkeep.export.names import INDEX, OWN, type_of
from webkeep.export.plan import Plan, Planned
from webkeep.model.exchange import FTP_LISTING

ServerName = Literal["nginx", "apache", "netlify", "cloudflare"]
PATHS = {
    "nginx": f"{OWN}/nginx.conf",
    "apache": ".htaccess",
    "netlify": "_redirects",
    "cloudflare": "_redirects",
}
_MOST_REDIRECTS, _MOST_HEADER_RULES = 2000, 100
"""On Cloudflare Pages."""
_LONGEST_RULE = 3000
"""nginx reads no longer parameter."""
_IS_A_PLAIN_QUERY = re.compile(r"[\w.-]+=[\w.-]+(?:&[\w.-]+=[\w.-]+)*", re.ASCII).fullmatch
_USUAL_TYPES = {"html": "text/html", "js": "text/javascript", "json": "application/json", "css": "text/css"}


class _Rule(NamedTuple):
    """A redirect to `target`, or else the type of a file whose extension would give it another."""

    path: str
    query: str
    target: str = ""
    media_type: str = ""


def write_rules(
    server: ServerName, targets: Targets, folder: OutputFolder, complain: Callable[[str], None]
) -> None:
    """For a mirror at the top of the start page's host."""
    database, types = targets.plan.database, _types(targets)
    database.execute(
        "CREATE TABLE rules (path, query, target, type, PRIMARY KEY (path, query, type)) WITHOUT ROWID"
    )
    wanted = chain(_redirects(targets, complain), _odd_types(targets, types))
    database.executemany("INSERT OR IGNORE INTO rules VALUES (?, ?, ?, ?)", wanted)
    rules = map(_Rule._make, database.execute("SELECT * FROM rules ORDER BY path, query"))
    files = {PATHS[server]: _nginx(rules, types) if server == "nginx" else _apache(rules, types)}
    if server in ("netlify", "cloudflare"):
        files = {"_redirects": _for_a_host(rules, server == "netlify"), "_headers": _headers(targets)}
    for (path, lines), most in zip(files.items(), (_MOST_REDIRECTS, _MOST_HEADER_RULES), strict=False):
        folder.write(
            path, (f"{line}\n".encode() for line in islice(lines, most if server == "cloudflare" else None))
        )
        if left := sum(1 for _ in lines):
            complain(f"Cloudflare Pages reads only {most:,} rules in {path}, so {left:,} were left out.")


def _redirects(targets: Targets, complain: Callable[[str], None]) -> Iterator[_Rule]:
    """They redirect, since a page's links are relative to where its file lies."""
    plan = targets.plan
    moved = (
        (each.url, each.path)
        for each in plan.files()
        if each.capture.method == "GET" and not (each.is_variant or _stays_in_place(plan, each))
    )
    sent_on = ((each.url, targets.path_of(each.url) or each.location or "") for each in plan.redirects())
    for url, path in chain(moved, sent_on):
        old, query = unquote(urls.path_of(url)), url.partition("?")[2]
        if plan.roots[urls.host_of(url)] or old == "/" + path:
            continue
        if not old.isprintable() or "\ufffd" in old or 4 * len(url) >= _LONGEST_RULE:
            complain(f"No server rule was written for {url}: the address is too long or unusual.")
        else:
            yield _Rule(old, query, quote(path, ":/?=&%+,;@") if urls.is_web(path) else "/" + quote(path))


def _stays_in_place(plan: Plan, file: Planned) -> bool:
    return "?" not in file.url and unquote(plan.own_path(file.url)) == file.path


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
        if extension.isalnum() and media_type and media_type != FTP_LISTING:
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


def _for_a_host(rules: Iterator[_Rule], matches_queries: bool) -> Iterator[str]:
    """Where a rule cannot tell queries apart, the page at that path does."""
    for path, alike in groupby((rule for rule in rules if not rule.media_type), lambda rule: rule.path):
        redirects = list(alike)
        for _, query, target, _ in redirects:
            # These hosts would redirect once more, to the address without it.
            target = target.removesuffix(INDEX) if target.startswith("/") else target
            is_itself = unquote(target).removesuffix(".html").rstrip("/") == path.removesuffix(
                ".html"
            ).rstrip("/")
            if is_itself or (len(redirects) > 1 and not query):
                continue
            if not query:
                yield f"{quote(path)} {target} 301" + "!" * matches_queries
            elif matches_queries and _IS_A_PLAIN_QUERY(query):
                yield f"{quote(path)} {query.replace('&', ' ')} {target} 301!"


def _headers(targets: Targets) -> Iterator[str]:
    for path, extension, media_type in _typed_files(targets):
        if extension not in _USUAL_TYPES and media_type != type_of(path):
            yield f"/{quote(path)}\n  Content-Type: {media_type}"
