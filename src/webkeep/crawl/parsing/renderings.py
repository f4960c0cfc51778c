"""The work on a rendering that needs CPU."""

from typing import Any

from webkeep import urls
from webkeep.archive.packing import Packed
from webkeep.browser.records import records_of
from webkeep.browser.rendering import Rendering
from webkeep.crawl.parsing.harmful_links import harmful_links
from webkeep.extract.document import Document
from webkeep.extract.fingerprint import content_fingerprint
from webkeep.extract.html import extract_html
from webkeep.extract.modules import limit_import_map
from webkeep.model.links import Findings, Kind


def digest_rendering(
    rendering: Rendering, is_signed_in: bool, is_weighed: bool, held_back: dict[str, Any]
) -> tuple[list[Packed], Findings]:
    """Its records, and all that its documents referred to, whether or not the browser loaded it."""
    found = Findings()
    for base, markup in rendering.markup:
        url = urls.normalize(base) or rendering.url.partition("#")[0]
        # The base is settled, so any <base> in the markup must not be applied again.
        document = Document(url, f'<base href="">{markup}'.encode(), "text/html; charset=utf-8")
        extract_html(document, found)
        found.harmful |= harmful_links(document, is_signed_in)
    for destination in (*rendering.destinations, *rendering.routes):
        found.add(Kind.PAGE, urls.normalize(destination))
    if searched := {each.url for each in rendering.searches}:  # Each is tried once, and not as a link.
        found.searches += rendering.searches
        pages = found.links.get(Kind.PAGE, ())
        found.links[Kind.PAGE] = [link for link in pages if link not in searched]
    found.redirect = urls.normalize(rendering.redirect or "")
    found.drop_repeats()
    limit_import_map(found)
    if is_weighed:
        whole = "".join(markup for _, markup in rendering.markup)
        found.fingerprint = content_fingerprint(rendering.url, whole, True, rendering.time)
    unsent = {"heldBack": held_back, "postedForms": sorted(rendering.posted_forms), "harmful": found.harmful}
    return records_of(rendering, found.links, unsent), found
