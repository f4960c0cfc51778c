"""The address guard and secrets. Every server is on loopback; some only pass for public."""

import asyncio
import base64
import sys

import pytest

from webkeep.fetch.client import Client
from webkeep.model.exchange import Zone
from webkeep.policy import addresses

from support.archives import everything_in, held, records, webkeep
from support.site import Reply, image, links, redirect, text


@pytest.fixture
def public_site(serve, proxy_to):
    """Serves routes as http://public.test/, and gives the settings with which to reach it."""

    def start(routes, *local_sites):
        sites = {"public.test": serve(routes)}
        sites |= {f"{name}:{site.port}": site for site in local_sites for name in ("127.0.0.1", "localhost")}
        return {"proxy": proxy_to(sites).address}

    return start


def ways_to(site):
    by_name = f"http://localhost:{site.port}/"
    return {
        "/": f"<img src={site.url}a><img src={by_name}b><img src=http://0x7f.1:{site.port}/c><img src=hop>",
        "/hop": redirect(site.url + "d"),
        "/robots.txt": text(f"Sitemap: {site.url}e"),
    }


def test_behind_a_proxy_nothing_public_leads_to_a_local_address(serve, public_site, crawl, problems):
    inner = serve({"*": image("x")})
    settings = public_site(ways_to(inner), inner)
    crawl("http://public.test/", **settings)
    assert inner.hits == []
    assert list(problems().values()) == [("skipped", "local address")] * 5
    crawl("http://public.test/", allow_private=True, **settings)
    assert sorted(inner.paths) == ["/a", "/b", "/c", "/d", "/e"]


@pytest.mark.parametrize("refusal_takes", [0, 1.5])
def test_a_local_seed_opens_its_address_only_to_what_local_pages_hold(
    serve, public_site, crawl, monkeypatch, refusal_takes
):
    send = Client.send

    async def slow_to_refuse(client, request):
        result = await send(client, request)
        await asyncio.sleep(refusal_takes if result.failure else 0)
        return result

    monkeypatch.setattr(Client, "send", slow_to_refuse)
    inner = serve(
        {
            "/": Reply("<img src=shared><iframe src=http://public.test/frame></iframe>", wait=0.3),
            "*": image("x"),
        }
    )
    routes = {"/": f"<img src={inner.url}shared><img src={inner.url}a>", "/frame": f"<img src={inner.url}b>"}
    crawl("http://public.test/", inner.url, **public_site(routes, inner))
    assert inner.paths == ["/", "/shared"]


def test_without_a_proxy_new_and_kept_connections_are_guarded(serve, crawl, problems, monkeypatch):
    # Every test server is on loopback, so one page's result is relabelled as public.
    send = Client.send

    async def as_if_public(client, request):
        result = await send(client, request)
        return result._replace(zone=Zone.PUBLIC) if request.url.endswith("/public") else result

    monkeypatch.setattr(Client, "send", as_if_public)
    inner = serve({"*": image("x")})
    site = serve(
        {
            "/": links("public"),
            "/public": f"<img src=kept><img src={inner.url}a><img src=//localhost:{inner.port}/b>",
        }
    )
    crawl(site.url)
    assert (site.paths, inner.hits) == (["/", "/public"], [])
    assert list(problems().values()) == [("skipped", "local address")] * 3


def test_robots_txt_cannot_redirect_to_a_local_address(serve, public_site, crawl):
    inner = serve({})
    summary = crawl("http://public.test/", **public_site({"/robots.txt": redirect(inner.url)}, inner))
    assert inner.hits == []
    assert "robots.txt unavailable (local address)" in summary.seed_errors[0]


def test_one_class_of_local_address_opens_no_other():
    assert not addresses.permits(Zone.LOOPBACK, Zone.LINK_LOCAL)
    assert not addresses.permits(Zone.PRIVATE, Zone.LOOPBACK)


def test_the_environments_proxy_is_not_used(serve, crawl, monkeypatch):
    site, bystander = serve({"/": "home"}), serve({})
    monkeypatch.setenv("http_proxy", bystander.origin)
    assert crawl(site.url).report.pages == 1
    assert bystander.hits == []


SECRETS = [
    "c00kie-given",
    "c00kie-set",
    "api-k3y",
    "hunter2",
    "pr0xy-pass",
    base64.b64encode(b"ana:hunter2").decode(),
]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_secrets_reach_the_seeds_host_and_nothing_else(serve, proxy_to, archive, tls, ca_file, scheme):
    other = serve({"*": image("x")})
    home = Reply("<img src=a><img src=hop>", headers={"Set-Cookie": "session=c00kie-set; Path=/"})
    site = serve({"/": home, "/hop": redirect("http://other.test/b")}, tls=tls if scheme == "https" else None)
    proxy = proxy_to({"site.test": site, "site.test:443": site, "other.test": other})
    done = webkeep(
        *(
            "crawl",
            f"{scheme}://ana:hunter2@site.test/",
            "-a",
            archive,
            "--ca-file",
            ca_file,
            "--browser",
            "never",
        ),
        *(
            "-H",
            "Cookie: given=c00kie-given",
            "-H",
            "X-Api-Key: api-k3y",
            "--proxy",
            f"http://bo:pr0xy-pass@{proxy.address}",
        ),
    )
    sent = str(site.hits_of("/a")[0].headers)
    assert all(secret in sent for secret in ("c00kie-given", "c00kie-set", "api-k3y", SECRETS[-1]))
    assert len(site.hits_of("/a")[0].headers.get_all("Cookie")) == 1
    assert "Proxy-Authorization" in proxy.heads[0]
    assert "http://other.test/b" in held(archive)
    written = (
        everything_in(archive).decode("latin-1") + done.stdout + done.stderr + str(other.hits[-1].headers)
    )
    for secret in (*SECRETS, base64.b64encode(b"bo:pr0xy-pass").decode(), "CONNECT", "Via: tunnel"):
        assert secret not in written
    response, request = [record for record in records(archive) if record.url == f"{scheme}://site.test/"][:2]
    assert (response.fields["Webkeep-Masked"], response.http["Set-Cookie"]) == (
        "Set-Cookie",
        "session=[masked]; Path=/",
    )
    assert "Authorization" in request.fields["Webkeep-Masked"]


def test_keep_secrets_and_payloads(serve, crawl, archive):
    site = serve({"/": lambda hit: text(f"Cookie: {hit.headers['Cookie']}")})
    crawl(site.url, headers=["Cookie: a=b"])
    assert [record.content for record in records(archive, "response") if record.url == site.url] == [
        b"Cookie: a=b"
    ]
    crawl(site.url, headers=["Cookie: a=kept"], keep_secrets=True)
    assert "a=kept" in [record.http["Cookie"] for record in records(archive, "request")]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can limit a process's memory.")
def test_a_page_that_takes_too_much_memory_costs_only_its_own_links(
    serve, crawl, problems, monkeypatch, capfd
):
    monkeypatch.setattr("webkeep.crawl.parsing.process.MOST_MEMORY", 250 << 20)
    # A parser must open every unclosed element again in each later article.
    unclosed = "".join(f"<u x={n}>" for n in range(3000))
    bomb = f"<article>{unclosed}</article>" + "<article><img></article>" * 3000
    site = serve({"/": links("bomb", "a"), "/bomb": bomb, "/a": links("b"), "/b": "The end"})
    assert crawl(site.url).report.pages == 4
    assert problems() == {site.url + "bomb": ("partial", "not searched for links")}
    assert "Traceback" not in capfd.readouterr().err
