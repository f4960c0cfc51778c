"""What a crawler keeps in memory about hosts, passed on to whichever worker comes to them next."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from webkeep import urls
from webkeep.archive.metadata.verdicts import section_of
from webkeep.cluster.notes import Note, Notes
from webkeep.cluster.politeness import SharedHosts
from webkeep.crawl.engine import Crawler
from webkeep.frontier.entry import Discovery, Entry
from webkeep.model.cookies import Cookie
from webkeep.model.links import Kind, Search
from webkeep.model.verdict import Verdict
from webkeep.policy import masking
from webkeep.policy.session_ids import SessionId

SCRIPTED_COOKIES = " scripted cookies"
"""For the review, which asks those hosts again for what they denied."""
_EVERYONE = ""
_EXPIRED = 1


class Lore:
    def __init__(self, crawler: Crawler, hosts: SharedHosts, notes: Notes, trusts_probes: bool) -> None:
        """`trusts_probes` is whether a probe that another worker has begun counts as made."""
        self._crawler = crawler
        self._hosts = hosts
        self._notes = notes
        self._trusts_probes = trusts_probes
        self._told: set[object] = set()
        self._cookies = self._all_cookies()
        self._told.update(note[1:3] for note in self._secrets())

    def tell(self) -> None:
        notes = [note for note in self._recent() if note[1:3] not in self._told]
        self._told.update(note[1:3] for note in notes)
        if self._hosts.has_new_cookies:
            self._hosts.has_new_cookies = False
            before, self._cookies = self._cookies, self._all_cookies()
            notes += [
                _of_cookie(jar, cookie._replace(expires=_EXPIRED)) for jar, cookie in before - self._cookies
            ]
            notes += [_of_cookie(jar, cookie) for jar, cookie in self._cookies - before]
        self._notes.put(notes)

    def learn(self, hosts: Iterable[str]) -> list[Verdict]:
        """Returns the verdicts on phones that are new to it."""
        self.tell()
        topics = {_EVERYONE, *(topic for host in hosts for topic in (host, _site_of(host)))}
        news = list(self._notes.news(topics))
        verdicts = [verdict for note in news if (verdict := self._adopt(note))]
        if any(note.kind == "cookie" for note in news):
            self._cookies = self._all_cookies()
        return verdicts

    def _recent(self) -> Iterator[Note]:
        crawler = self._crawler
        follower = crawler.follower
        for seed, target in self._latest("move", crawler.ground.scope.moves):
            yield from (Note(urls.host_of(url), "move", (seed, target)) for url in (seed, target))
        for url in self._latest("search", follower.searches.made):
            yield Note(
                _EVERYONE, "search", url, (follower.searches.made[url].field, follower.searches.found_on[url])
            )
        for url in self._latest("harm", follower.harmful):
            yield Note(urls.host_of(url), "harm", url, follower.harmful[url])
        for section in self._latest("probe", crawler.mobile.asked):
            yield Note(crawler.mobile.asked[section], "probe", section, crawler.mobile.asked[section])
        for key in self._latest("verdict", crawler.versions.adopted):
            verdict, is_seed = crawler.versions.adopted[key]
            for url in filter(None, (verdict.url, verdict.final_url, verdict.mobile_url)):
                yield Note(urls.host_of(url), "verdict", key, (verdict.as_json(), is_seed))
        for origin, proven in follower.session_ids.proven.items():
            yield from (
                Note(urls.host_of(origin + "/"), "session", (origin, each.place), each.value)
                for each in proven
            )
        for host, why in crawler.scheduler.unavailable.items():
            yield Note(host, "unavailable", host, why)
        for host in crawler.browsing.hosts_with_new_cookies if crawler.browsing else ():
            yield Note(SCRIPTED_COOKIES, "host", host)
        yield from self._secrets()

    def _secrets(self) -> Iterator[Note]:
        sign_in = self._crawler.sign_in
        if sign_in.is_signed_in:
            yield Note(_EVERYONE, "signed in", None)
        for kind, value in sign_in.secrets.take_news() if sign_in.secrets else ():
            yield Note(_EVERYONE, "secret", (kind.value, value))

    def _latest(self, kind: str, known: dict[Any, Any]) -> Iterator[Any]:
        """The keys that were added since the last telling."""
        return takewhile(lambda key: (kind, key) not in self._told, reversed(known))

    def _adopt(self, note: Note) -> Verdict | None:
        crawler, value = self._crawler, note.value
        key: Any = tuple(note.key) if isinstance(note.key, list) else note.key
        if (note.kind, key) in self._told:
            return None
        if note.kind != "cookie":
            self._told.add((note.kind, key))
        match note.kind:
            case "move":
                crawler.ground.scope.follow_seed(*key)
            case "search":
                crawler.follower.searches.adopt(Search(key, value[0]), value[1])
            case "harm":
                crawler.follower.harmful[key] = value
            case "session":
                crawler.follower.session_ids.adopt(key[0], SessionId(key[1], value))
            case "unavailable":
                crawler.scheduler.unavailable[key] = self._hosts[key].unavailable = value
            case "secret":
                crawler.sign_in.guard.is_signed_in = True
                crawler.sign_in.learn([masking.Secret(masking.SecretKind(key[0]), key[1])])
            case "signed in":
                crawler.sign_in.guard.is_signed_in = crawler.client.has_one_jar = True
            case "cookie":
                crawler.client.jars[key[0]].add([Cookie(*value)])
            case "probe" if self._trusts_probes:
                crawler.mobile.note_probed(key, value)
            case "verdict":
                verdict = Verdict.from_json(value[0])
                crawler.versions.adopt(verdict, Entry(0, verdict.url, Discovery(Kind.PAGE, is_seed=value[1])))
                crawler.mobile.note_probed(section_of(verdict.url), urls.host_of(verdict.url))
                self._told.add(("verdict", (verdict.url, verdict.time)))
                return verdict
        return None

    def _all_cookies(self) -> set[tuple[str | None, Cookie]]:
        return {(name, cookie) for name, jar in self._crawler.client.jars.items() for cookie in jar.cookies()}


def _of_cookie(jar: str | None, cookie: Cookie) -> Note:
    return Note(_site_of(cookie.domain.lstrip(".")), "cookie", (jar, *cookie[:3]), cookie)


def _site_of(host: str) -> str:
    bracketed = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
    return "." + urls.domain_of(f"http://{bracketed}/")
