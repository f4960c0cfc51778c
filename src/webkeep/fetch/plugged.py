"""Protocols that other packages add, in the group `webkeep.protocols`."""

import asyncio

from webkeep import plugins
from webkeep.model import clock
from webkeep.model.exchange import Cause, Failure, Result, stand_in
from webkeep.model.headers import sendable


async def fetch_plugged(url: str, timeout: float) -> Result:  # noqa: ASYNC109
    """The plug-in is an async function of the URL, which returns a media type and the content."""
    began, fetch = clock.now(), plugins.load(plugins.PROTOCOLS, url.partition(":")[0])
    try:
        async with asyncio.timeout(timeout):
            media_type, content = await fetch(url)
        return Result(stand_in(url, began, 200, {"Content-Type": sendable(media_type)}, bytes(content)))
    except FileNotFoundError:
        return Result(stand_in(url, began, 404, {}, b""))
    except TimeoutError:
        return Result(None, Failure(Cause.TIMEOUT))
    except OSError as error:
        return Result(None, Failure(Cause.NO_CONNECTION, str(error)))
    except Exception as error:  # Another's code can raise anything, and no URL may end a crawl.
        return Result(None, Failure(Cause.BAD_RESPONSE, f"its plug-in raised {error!r}"))
