"""A web of many hosts. Each tests something that workers must share, such as a pace, a cookie or a scope."""

from itertools import pairwise

from support.site import Reply, image, links, prose, redirect, text

VIEWPORT = "<meta name=viewport content='width=device-width'>"
_DELAY, _RATE, _CONNECTIONS, _PAUSE = 0.15, 40, 2, 2


class Web:
    def __init__(self, serve, hosts=8):
        self.limits = {"max_rate": _RATE, "connections": _CONNECTIONS, "retry_wait": 0.1}
        self.on_hit = lambda hit: None
        self.plain = [serve({"*": self._tree(n, 30), "/logo.png": image("logo")}) for n in range(hosts)]
        rules = text(f"User-agent: *\nCrawl-delay: {_DELAY}\nDisallow: /3.html")
        self.slow = serve({"/robots.txt": rules, "*": self._tree("slow", 12)})
        self.busy = serve({"/9.html": self._refuse_once, "*": self._tree("busy", 40)})
        moved = serve({"/docs": redirect("/docs/", 301), "/docs/": links("/docs/in", "/out"), "*": self._any})
        gated = serve({"*": self._after_a_cookie})
        twofold = serve({"*": self._by_device})
        self.sites = [*self.plain, self.slow, self.busy, moved, gated, twofold]
        self.seeds = [moved.url + "docs", *(site.url for site in self.sites if site is not moved)]

    def forget(self):
        for site in self.sites:
            site.hits.clear()

    def assert_limits_were_kept(self):
        for site in self.sites:
            times = sorted(hit.at for hit in site.hits)
            assert max(hit.in_flight for hit in site.hits) <= _CONNECTIONS
            # A busy machine may hold up a request that has been granted, and so bunch a few.
            assert all(last - first > 0.7 for first, last in zip(times, times[_RATE:], strict=False))
        assert min(b.at - a.at for a, b in pairwise(self.slow.hits)) >= _DELAY
        assert "/3.html" not in self.slow.paths
        refused = self.busy.hits_of("/9.html")[0].at
        assert sum(refused < hit.at < refused + _PAUSE for hit in self.busy.hits) <= _CONNECTIONS + 1

    def _tree(self, name, pages):
        def page(hit):
            self.on_hit(hit)
            number = hit.path[1:].removesuffix(".html") or "0"
            if not number.isdigit():
                return None
            below = [f"/{n}.html" for n in range(3 * int(number) + 1, min(3 * int(number) + 4, pages))]
            abroad = self.plain[int(number) % len(self.plain)].url + f"{int(number) % 9 + 1}.html"
            logo = "<img src=/logo.png>" * isinstance(name, int)
            return Reply(VIEWPORT + prose((name, number)) + logo + links(*below, abroad), wait=0.01)

        return page

    def _any(self, hit):
        return None if "." in hit.path else VIEWPORT + prose(hit.path)

    def _refuse_once(self, hit):
        return (
            None
            if len(self.busy.hits_of(hit.path)) > 1
            else Reply(status=429, headers={"Retry-After": _PAUSE})
        )

    def _after_a_cookie(self, hit):
        if "." in hit.path:
            return None
        if "seen=1" in hit.headers.get("Cookie", ""):
            return VIEWPORT + prose(hit.path) + links(*(f"/page{n}" for n in range(40)))
        return redirect("/", **{"Set-Cookie": "seen=1"}) if hit.path == "/" else Reply(status=403)

    def _by_device(self, hit):
        if "." in hit.path:
            return None
        if "Mobile" in hit.headers["User-Agent"]:
            return VIEWPORT + f"<nav><ul>{'<li>Menu' * 30}</ul></nav>" + prose(("phone", hit.path))
        return "<table><tr><td>" + prose(hit.path, 300) + links("/one", "/two", "/three")
