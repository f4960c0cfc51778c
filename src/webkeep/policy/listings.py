"""Tells a view of a list, which sorts, filters or pages it, from a page that stands alone."""

from webkeep.model.links import PAGES, Findings
from webkeep.policy.arguments import has_return_address, resource_of
from webkeep.policy.novelty import Listing

_MOST_SIBLINGS, _MOST_CHOICES, _MOST_EXPORTS = 12, 2, 1


def listing_of(url: str, found: Findings) -> Listing | None:
    """It offers many variants of itself, or exports of its table, or its address makes several choices."""
    address, _, query = url.partition("?")
    choices = query.count("=") + max(address.rstrip("/").count("/") - 5, 0)
    resource = resource_of(url)
    variants = (address + "?", resource + ".")
    links = [link for kind in PAGES for link in found.links.get(kind, ())]
    siblings = [link for link in links if "?" in link and link.startswith(variants)]
    exports = sum(not link.startswith(address + "?") for link in siblings)
    is_exported = exports > _MOST_EXPORTS and found.fingerprint is not None and bool(found.fingerprint.rows)
    if choices <= _MOST_CHOICES and len(siblings) <= _MOST_SIBLINGS and not is_exported:
        return None
    elsewhere = (link for link in links if link.count("=") < 2 and not link.startswith(variants))
    return Listing(resource, frozenset(link for link in elsewhere if not has_return_address(link, url)))
