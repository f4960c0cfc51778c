"""What a page shows only to those who accept its cookies."""

from contextlib import suppress

from webkeep.browser.input import Input
from webkeep.browser.page_session import OutOfBoundsError, PageSession


class AcceptingSession(PageSession):
    """Its tabs are a kind apart, so that nothing which they are given reaches the rest of the crawl."""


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
