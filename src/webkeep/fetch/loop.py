"""The event loop that fetching runs on."""

import asyncio
import sys

if sys.platform == "win32":

    def new_event_loop() -> asyncio.AbstractEventLoop:
        """libcurl's sockets need a selector loop, which is not the default on Windows."""
        return asyncio.SelectorEventLoop()

else:
    import uvloop

    def new_event_loop() -> asyncio.AbstractEventLoop:
        """uvloop saves a tenth of the crawl process's CPU."""
        return uvloop.new_event_loop()
