"""What the arguments of a link have to do with the page that it is on, and with those already fetched."""

import re
from base64 import b64encode
from urllib.parse import unquote

from webkeep import urls
from webkeep.policy.recent import RecentSet

_FORMAT = re.compile(r"\.[a-z]{2,5}$")
_MOST_COUNTED = 8


def arguments_of(url: str) -> set[str]:
    """Each as `name=value`, decoded. An empty one chooses nothing."""
    arguments = url.partition("#")[0].partition("?")[2].split("&")
    return {unquote(argument) for argument in arguments if argument and not argument.endswith("=")}


def resource_of(url: str) -> str:
    """What the views and formats of one list have in common."""
    return _FORMAT.sub("", url.partition("?")[0])


def narrows(url: str, page: str | None) -> bool:
    """Whether a link adds to the choices that its page has already made."""
    if not (page and "?" in page and "?" in url):
        return False
    return resource_of(url) == resource_of(page) and set() < arguments_of(page) < arguments_of(url)


def turns_the_page(url: str, page: str) -> bool:
    """Whether a link differs from its page by one number."""
    added = arguments_of(url) - arguments_of(page)
    return (
        resource_of(url) == resource_of(page)
        and len(arguments_of(page) - arguments_of(url)) <= len(added) == 1
        and added.pop().partition("=")[2].isdigit()
    )


def keeps_choices(url: str, page: str) -> bool:
    """Whether a link makes the choices of its page, as an export of it does, whatever their values."""
    names = ({argument.partition("=")[0] for argument in arguments_of(each)} for each in (page, url))
    return bool(arguments_of(page) & arguments_of(url)) and next(names) <= next(names)


def without_return_address(url: str, page: str | None) -> str | None:
    """None unless an argument of the link names the page that it is on."""
    address, _, query = url.partition("?")
    if not (page and query):
        return None
    arguments = query.split("&")
    others = [argument for argument in arguments if not _names(argument.partition("=")[2], page)]
    return f"{address}?{'&'.join(others)}" if len(others) < len(arguments) else None


def has_return_address(url: str, page: str | None) -> bool:
    return without_return_address(url, page) is not None


def _names(value: str, page: str) -> bool:
    if not value:
        return False
    origin, value = urls.origin_of(page), unquote(value)
    target = page.removeprefix(origin)
    if "/" in value or "?" in value:
        path = unquote(value.removeprefix(origin).partition("?")[0])
        if unquote(target.partition("?")[0]) in (path, "/" + path):
            return True
    if "=" in value.rstrip("=") and not arguments_of(page).isdisjoint(arguments_of("?" + value)):
        return True
    encoded = value.rstrip("=,~").replace("-", "+").replace("_", "/")
    spellings = (b64encode(each.encode()).decode().rstrip("=") for each in (page, target))
    return len(value) > 7 and encoded in spellings


class Choices:
    """The arguments with which each family has been fetched."""

    def __init__(self) -> None:
        self._made = RecentSet()

    def note(self, url: str, family: str, shape: str) -> None:
        arguments = arguments_of(url)
        self._made.add(resource_of(url))
        for argument in arguments:
            self._made.add((family, argument, min(len(arguments), _MOST_COUNTED)))
            if len(arguments) == 2:
                self._made.add((resource_of(url), shape, argument))

    def is_combination(self, url: str, page: str | None, family: str) -> bool:
        """Whether it only puts together choices that were each made before, among no more others."""
        arguments = arguments_of(url)
        resource = resource_of(url)
        if not (arguments and (resource in self._made or resource == resource_of(page or ""))):
            return False
        counts = range(1, min(len(arguments), _MOST_COUNTED) + 1)
        return all(any((family, argument, n) in self._made for n in counts) for argument in arguments)

    def is_second_step(self, url: str, page: str | None, shape: str) -> bool:
        """Whether it picks a value for the first time, in a list in which one choice was made."""
        if not (page and len(arguments := arguments_of(url)) == 2 and narrows(url, page)):
            return False
        (added,) = arguments - arguments_of(page)
        return (resource_of(url), shape, added) not in self._made
