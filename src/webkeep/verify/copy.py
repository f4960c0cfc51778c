"""What a check needs of a copy, which is the replay or a mirror: a tab on it, and what that asked for."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from webkeep.browser.page_session import PageSession, plain
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused
from webkeep.replay.answer import Answer


class Part(NamedTuple):
    """What a page asked its copy for."""

    request: BrowserRequest
    """As the page made it."""
    destination: str
    """`image`, `script`, `iframe` and so on, or `empty` for data."""
    status: int
    """0 if the archive has no answer."""
    capture: tuple[str, int] | None
    """The URL and time of the capture that answered."""
    is_a_stand_in: bool = False
    """Whether a script got a page that was asked for with other headers than its own."""
    is_our_player: bool = False
    """Whether it is a frame that plays its video without the site's own player."""
    page: str = ""
    """The URL of the page that asked for it."""
    is_astray: bool = False
    """Whether the archive has it, and a mirror does not give it."""

    @property
    def is_a_document(self) -> bool:
        return self.destination in ("iframe", "frame")

    @property
    def is_only_shown(self) -> bool:
        return self.destination in ("image", "style", "font", "video", "audio")


class View(NamedTuple):
    """What a reader has before them."""

    url: str
    text: str = ""
    headings: tuple[str, ...] = ()
    links: tuple[tuple[str, bool], ...] = ()
    """Each with whether a click on it should lead there, in this tab."""
    has_search_box: bool = False
    has_pictures: bool = False
    escaped: tuple[tuple[str, str], ...] = ()
    """Addresses that replay did not rewrite, each with the directive that blocked it."""
    title: str = ""
    redirects: bool = False
    """Whether it tried to go elsewhere by itself."""


class CopySource(PassiveSource, ABC):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[Part] = []
        self.patched: list[str] = []
        self.may_patch = True

    @abstractmethod
    async def answer(self, request: BrowserRequest) -> Answer | Refused: ...


class CopySession(PageSession, ABC):
    """A page of the copy in a tab. It takes and gives the site's URLs, and not the copy's."""

    source: CopySource

    @abstractmethod
    async def reload_as_a_reader(self) -> None: ...

    async def own_faults(self) -> list[str]:
        """What is wrong with the copy's own machinery on this page."""
        return []

    async def view(self) -> View:
        """Its text includes that of its frames."""
        said = [each for _, each in await self.in_frames("view")]
        url = self.address_of(self.main_frame)
        with suppress(LookupError, TypeError, ValueError):
            return View(
                url,
                "\n".join(plain(each.get("text", "")) for each in said),
                tuple(map(plain, said[0]["headings"])),
                tuple((plain(link), bool(is_plain)) for link, is_plain in said[0]["links"]),
                bool(said[0]["hasSearchBox"]),
                len(said) > 1 or bool(said[0]["hasPictures"]),
                tuple(
                    (plain(address), plain(kind))
                    for each in said
                    for address, kind in each.get("escaped", ())
                ),
                plain(said[0]["title"]),
                bool(said[0]["redirects"]),
            )
        return View(url)
