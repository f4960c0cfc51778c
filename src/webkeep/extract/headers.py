"""References in HTTP headers."""

import re

from webkeep.extract.elements import ElementReader, link_kind, options_of
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import Findings, referrer_policy_in
from webkeep.urls import Resolver, escape_bytes

_LINK = re.compile(r"""<([^<>]*+)>((?:[^,"<]++|"[^"]*+")*+)""")
_PARAMETER = re.compile(r""";\s*+(\w++)(?:\s*+=\s*+(?:"([^"]*+)"|([^;\s]*+)))?""")
_REDIRECTS = frozenset({300, 301, 302, 303, 307, 308})


def redirect_target(url: str, status: int, headers: Headers) -> str | None:
    location = headers.get("location")
    return Resolver(url).resolve(escape_bytes(location)) if location and status in _REDIRECTS else None


def redirect_of(exchange: Exchange | None) -> str | None:
    return exchange and redirect_target(exchange.url, exchange.status, Headers(exchange.response_head))


def add_header_references(url: str, headers: Headers, found: Findings) -> None:
    if not found.referrer_policy and (said := headers.all("referrer-policy")):
        found.referrer_policy = referrer_policy_in(",".join(said))
    links, refresh, robots = headers.all("link"), headers.get("refresh"), headers.get("x-robots-tag")
    if not (links or refresh or robots):
        return
    reader = ElementReader(Resolver(url), found)
    for reference, rest in _LINK.findall(",".join(links)):
        parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(rest)}
        if kind := link_kind(parameters.get("rel", ""), parameters.get("as", "")):
            reader.add(kind, escape_bytes(reference), options_of("link", parameters))
    reader.add_refresh(escape_bytes(refresh))
    reader.add_robots_hint(robots)
