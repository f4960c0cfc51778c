"""What a page shows only to those who accept its cookies."""

from contextlib import suppress

from webkeep.browser.input import Input
from webkeep.browser.page_session import OutOfBoundsError, PageSession


class AcceptingSession(PageSession):
    """A type of its own gets tabs of its own, so the accepted cookies reach no other page of the crawl."""


async def accept_and_look(session: PageSession) -> None:
    """Some pages load the rest at once, and others only when they are next opened."""
    url = session.rendering.url
    with suppress(OutOfBoundsError):
        await session.open(url)
        if await Input(session).accept_consent():
            await session.scroll_and_linger()
            await session.reload(url, forgets=False)
        await session.scroll_and_linger()
    await session.collect()
