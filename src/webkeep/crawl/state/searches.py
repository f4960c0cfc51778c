"""Submits each of a site's search forms once."""

from urllib.parse import parse_qsl

from webkeep.model.links import Search

_MOST = 1000


class Searches:
    def __init__(self) -> None:
        self.made: dict[str, Search] = {}
        """By URL."""
        self._forms: set[tuple[str, str]] = set()

    def is_new(self, search: Search, page: str) -> bool:
        return len(self.made) < _MOST and self._forms.isdisjoint(_forms_of(search, page))

    def adopt(self, search: Search, page: str) -> None:
        self._forms |= _forms_of(search, page)
        self.made[search.url] = search

    def moved(self, url: str, target: str) -> Search | None:
        """The same search at the address to which it was redirected."""
        search = self.made.get(url)
        return (
            search._replace(url=target)
            if search and url.partition("?")[2] == target.partition("?")[2]
            else None
        )

    def needs_rendering(self, url: str) -> bool:
        """Several forms may lead to one page of results, whose scripts need to be run only once."""
        address = url.partition("?")[0]
        return url == next(each for each in self.made if each.partition("?")[0] == address)

    def goes_on(self, page: str, link: str) -> bool:
        """Whether a link from a page of results only pages, sorts or highlights them."""
        search = self.made.get(page)
        words = search and dict(parse_qsl(page.partition("?")[2])).get(search.field)
        return bool(words) and any(value == words for _, value in parse_qsl(link.partition("?")[2]))


def _forms_of(search: Search, page: str) -> set[tuple[str, str]]:
    """A form that submits to whatever page it is on is one form."""
    address, _, query = search.url.partition("?")
    names = " ".join(sorted(dict(parse_qsl(query, keep_blank_values=True))))
    return {(address, names)} | ({("", names)} if address == page.partition("?")[0] else set())
