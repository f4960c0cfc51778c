"""The links that a signed-in crawl holds back for their words. This runs in the worker processes."""

from webkeep.extract.document import Document, parse_html
from webkeep.policy import harm


def harmful_links(document: Document) -> dict[str, str]:
    """Those whose address gives nothing away, but whose words do."""
    tree, resolver = parse_html(document)
    harmful: dict[str, str] = {}
    for link in tree.css("a[href]:not([href^='#'], [data-method], [data-turbo-method])"):
        attributes = link.attributes
        hazard = harm.of_label(
            link.text().strip() or attributes.get("aria-label") or attributes.get("title") or ""
        )
        if not hazard and ("data-confirm" in attributes or "confirm(" in (attributes.get("onclick") or "")):
            hazard = harm.Hazard.ACTS
        if hazard and (url := resolver.resolve(attributes["href"] or "")):
            harmful[url] = hazard
    return harmful
