"""Rewrites the references in style sheets, scripts, manifests and playlists."""

import json
import re
from typing import Any

import tinycss2
from tinycss2.serializer import serialize_string_value

from webkeep import urls
from webkeep.export.links import Links
from webkeep.export.scripts import with_site_addresses
from webkeep.extract import css, manifest, modules
from webkeep.model.links import Kind

_CHARSET = re.compile(r'\A\s*@charset\s*"[^"]*"\s*;')
_IN_PLAYLIST = re.compile(r'(?<=URI=")[^"]+|^[^#\s][^\r\n]*', re.MULTILINE)


def rewrite_sheet(text: str, links: Links) -> str:
    text = rewrite_css(_CHARSET.sub("", text), links)
    return text if text.isascii() else '@charset "utf-8";' + text


def rewrite_css(text: str, links: Links) -> str:
    if not css.may_refer(text):
        return text
    tokens, is_changed = tinycss2.parse_component_value_list(text), False
    for kind, token in css.references(tokens):
        if (path := links.to(kind, token.value)) != token.value:
            quoted = f'"{serialize_string_value(path)}"'
            token.representation, is_changed = f"url({quoted})" if token.type == "url" else quoted, True
    return str(tinycss2.serialize(tokens)) if is_changed else text


def rewrite_script(source: str, links: Links, is_inline: bool = False) -> str:
    """Only what is archived, since what looks like an import may be part of a string."""
    pieces, done = [], 0
    for kind, start, end in modules.imports(source):
        reference = source[start:end]
        if (kind is Kind.ASSET or modules.is_address(reference)) and links.has(reference):
            pieces += [source[done:start], _as_a_specifier(links.to(kind, reference))]
            done = end
    return with_site_addresses("".join([*pieces, source[done:]]), None if is_inline else links.resolver.base)


def _as_a_specifier(path: str) -> str:
    return path if path.startswith(("./", "../")) else "./" + path


def rewrite_import_map(source: str, links: Links) -> str:
    def folder_or_file(reference: str) -> str:
        url = links.resolver.resolve(reference) if modules.is_address(reference) else None
        roots = links.targets.plan.roots
        if url and url.endswith("/") and (root := roots.get(urls.host_of(url))) is not None:
            return "./" + links.to_file(root + url.split("/", 3)[3] + "x")[:-1]
        return (
            _as_a_specifier(links.to(Kind.SCRIPT, reference))
            if url and links.has(reference)
            else url or reference
        )

    def rewritten(members: dict[str, Any]) -> dict[str, Any]:
        return {
            folder_or_file(key): folder_or_file(value) if isinstance(value, str) else value
            for key, value in members.items()
            if key != "integrity"
        }

    try:
        return json.dumps(json.loads(source, object_hook=rewritten)).replace("</", "<\\/")
    except ValueError:
        return source


def rewrite_manifest(text: str, links: Links) -> str:
    def rewritten(members: dict[str, Any]) -> dict[str, Any]:
        named = ((name, kind) for name, kind in manifest.KINDS.items() if isinstance(members.get(name), str))
        return members | {name: links.to(kind, members[name]) for name, kind in named}

    return json.dumps(json.loads(text, object_hook=rewritten))


def rewrite_hls(text: str, links: Links) -> str:
    return _IN_PLAYLIST.sub(lambda match: links.to(Kind.ASSET, match[0]), text)
