"""Which of a crawl's pages have a version for phones, and where."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from webkeep import urls
from webkeep.archive.metadata.verdicts import section_of
from webkeep.frontier.entry import Candidate, Discovery, Entry
from webkeep.model.devices import Device, phone_with, phones
from webkeep.model.exchange import Zone
from webkeep.model.links import Kind
from webkeep.model.settings import Settings
from webkeep.model.verdict import Method, Reason, Verdict
from webkeep.policy.scope import Scope

_ANSWERED_BY_DEVICE = (Reason.DIFFERENT_CONTENT, Reason.SERVER_REDIRECT, Reason.META_REDIRECT)


class Versions:
    def __init__(self, scope: Scope, settings: Settings) -> None:
        self.verdicts: dict[str, Verdict] = {}
        """By section."""
        self.phone = phones(settings.mobile_user_agent, settings.user_agent)[0]
        self._scope = scope
        self._mode = settings.mobile
        self._mobile_sites = Scope([], replace(settings, scope="prefix"))
        self._of_hosts: dict[str, Verdict] = {}
        self._probed_sections: set[str] = set()
        self._probes: Counter[str] = Counter()

    def note_probed(self, section: str, host: str) -> None:
        self._probes[host] += section not in self._probed_sections
        self._probed_sections.add(section)

    def was_probed(self, section: str) -> bool:
        return section in self._probed_sections

    def probes_on(self, host: str) -> int:
        return self._probes[host]

    def adopt(self, verdict: Verdict, is_for_a_seed: bool) -> None:
        url = verdict.final_url or verdict.url
        self.verdicts[section_of(url)] = verdict
        if is_for_a_seed and verdict.method:
            self._of_hosts.setdefault(urls.origin_of(url), verdict)
        if verdict.method is Method.SEPARATE and verdict.mobile_url and verdict.is_same_site:
            self._add_site(url, verdict.mobile_url)

    def twin_of(self, page: Entry, zone: Zone) -> Iterator[Candidate]:
        """A desktop's page, to be fetched again as a phone where its server tells them apart."""
        if page.discovery.device is None and (device := self._device_for(page.url)):
            discovery = page.discovery._replace(
                kind=Kind.PAGE, reach=zone, is_seed=False, is_aside=False, redirects=()
            )
            yield Candidate(page.url, discovery._replace(device=device))

    def fetches_twice(self, url: str) -> bool:
        return self._device_for(url) is not None

    def discovery_for(self, url: str, discovery: Discovery) -> Discovery:
        """A phone follows a link as a phone only for as long as that makes a difference."""
        if self._mode == "only" or self._mobile_sites.contains(url) or self.fetches_twice(url):
            return discovery
        return discovery._replace(device=None)

    def is_on_a_mobile_site(self, url: str) -> bool:
        return self._mobile_sites.contains(url)

    def adapts_itself(self, url: str) -> bool:
        verdict = self._verdict_for(url)
        return verdict is not None and verdict.method is Method.RESPONSIVE and self._mode == "auto"

    def _device_for(self, url: str) -> Device | None:
        verdict = self._verdict_for(url) if self.verdicts else None
        if verdict and (verdict.reason in _ANSWERED_BY_DEVICE or self._mode == "always"):
            return phone_with(verdict.user_agent)
        return None

    def _verdict_for(self, url: str) -> Verdict | None:
        own = self.verdicts.get(section_of(url))
        return own if own and own.method else self._of_hosts.get(urls.origin_of(url), own)

    def _add_site(self, page: str, mobile: str) -> None:
        """As much of the mobile site as answers to the crawl's part of the desktop one."""
        path, mobile_address = urls.path_of(page), mobile.partition("?")[0]
        folder = self._scope.widest_folder_of(page)
        if folder is None:
            return
        below = path.removeprefix(folder)
        if mobile_address.endswith("/" + below):
            self._mobile_sites.add_folder(mobile_address.removesuffix(below))
        else:
            self._mobile_sites.add_folder(urls.folder_of(mobile))
