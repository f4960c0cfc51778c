"""What a mirror rewrites."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from webkeep import urls
from webkeep.export import feeds, resources, scripts
from webkeep.export.markup import Markup
from webkeep.model.links import Kind

from targets.base import URL, as_text, target
from targets.samples import CSS, IMPORT_MAP, PAGE, SCRIPT, XML


class AnyLinks:
    """Stands for a mirror that has every file."""

    targets = SimpleNamespace(downloads={"file": "a"}, plan=SimpleNamespace(roots={"a.test": ""}))

    def __init__(self) -> None:
        self.resolver = urls.Resolver(URL)

    def has(self, reference: str) -> bool:
        return True

    def path_of(self, reference: str) -> str:
        return "file"

    def to_file(self, path: str) -> str:
        return path

    def to(self, kind: Kind, reference: str) -> str:
        return "file"


@target(PAGE, IMPORT_MAP, b"<style>" + CSS + b"</style><script>" + SCRIPT + b"</script>")
def _markup(data: bytes) -> None:
    links: Any = AnyLinks()
    with suppress(ValueError, RecursionError):  # The mirror reports that, and keeps the file as it is.
        Markup(links).rewrite(as_text(data))
    resources.rewrite_hls(as_text(data), links)


@target(
    SCRIPT,
    b"let {location: a} = b; (a?.b.location).href = c['location']; f({location}); p.postMessage(a, b); import(a + b)",
)
def _mirrored_script(data: bytes) -> None:
    with suppress(ValueError):  # The mirror reports that.
        scripts.with_site_addresses(as_text(data), URL)


@target(*XML, b'<feed xmlns="a"><id><![CDATA[b]]></id><link href="/c?d&amp;e"/>http://a.test/f</feed>')
def _mirrored_feed(data: bytes) -> None:
    feeds.pointed_into_mirror(data, "sitemap.txt", lambda url: url)
