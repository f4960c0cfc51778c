"""Renders a page for the finder, without working any of its controls."""

import asyncio

from webkeep.browser.pool import Tabs
from webkeep.browser.rendering import Rendering
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused, from_exchange
from webkeep.browser.tab import RenderPlan
from webkeep.fetch.loop import on_loop
from webkeep.mobile.live import Fetch
from webkeep.model.devices import Device
from webkeep.model.exchange import Request, Zone
from webkeep.policy.harm import Guard
from webkeep.replay.answer import Answer


async def render(tabs: Tabs, url: str, device: Device | None, reach: Zone, fetch: Fetch) -> Rendering:
    return await tabs.render(url, _LiveSource(device, reach, fetch), RenderPlan(device=device))


class _LiveSource(PassiveSource):
    def __init__(self, device: Device | None, reach: Zone, fetch: Fetch) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._device = device
        self._reach = reach
        self._fetch = fetch

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        if hazard := request.hazard(Guard()):
            return Refused(hazard)
        if request.headers.get("range"):
            return Refused("a picture needs no video or sound")
        sent = (request.method, request.body, request.headers_to_pass_on())
        outgoing = Request(request.url, self._reach, None, True, *sent, device=self._device)

        async def fetch() -> Answer | Refused:
            exchange = (await self._fetch(outgoing)).exchange
            return from_exchange(exchange) if exchange else Refused("no answer")

        return await on_loop(self._loop, fetch())
