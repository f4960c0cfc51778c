import csv
import gzip
import io
import json
import os
import socket

import pytest

from support.archives import held, webkeep
from support.site import Reply, links

TITLE = "=cmd()\x1b[2J"


@pytest.fixture
def site(serve):
    home = f"<title>{TITLE}</title>{links('packed', 'gone', 'http://elsewhere.test/')}"
    return serve(
        {
            "/": home,
            "/packed": Reply(gzip.compress(b"plain"), "text/plain", headers={"Content-Encoding": "gzip"}),
        }
    )


def test_a_crawl_ends_with_a_summary(site, archive):
    done = webkeep("crawl", site.host, "-a", archive, "--browser", "never")
    assert done.returncode == 0
    for part in (
        "1 page, 1 other file",
        f"404 Not Found: {site.url}gone",
        "out of scope",
        f"webkeep list -a {archive}",
    ):
        assert part in done.stdout


def test_reading_commands(site, crawl, archive):
    crawl(site.url)
    assert f"200     text/plain   25 B  {site.url}packed" in webkeep("list", "-a", archive).stdout
    listed = webkeep("list", "-a", archive, "--status", "200", "--type", "html", "--json").stdout
    assert json.loads(listed)["title"] == TITLE
    (row,) = csv.DictReader(io.StringIO(webkeep("list", "-a", archive, "--limit", 1, "--csv").stdout))
    assert row["title"] == r"'=cmd()\x1b[2J"
    assert webkeep("show", f"{site.host}/packed", "-a", archive).stdout == "plain"
    assert "Content-Encoding: gzip" in webkeep("show", site.url + "packed", "-a", archive, "--headers").stdout
    assert webkeep("show", site.url + "PACKED", "-a", archive).returncode == 1
    assert json.loads(webkeep("status", "-a", archive, "--json").stdout)["crawls"][0]["dead"] == 1
    dead = json.loads(webkeep("status", "-a", archive, "--show", "dead", "--json").stdout)
    assert (dead["url"], dead["found_on"]) == (site.url + "gone", site.url)
    assert "Indexed 5 captures" in webkeep("reindex", "-a", archive).stdout


def test_bad_seeds_get_a_line_each_and_the_rest_are_crawled(site, archive, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        (tmp_path / "seeds.txt").write_text(f"{site.url}\nhttp://[\n")
        done = webkeep(
            "crawl", closed, "--seeds", tmp_path / "seeds.txt", "-a", archive, "--retries", 0, "-q"
        )
    bad, unreachable = done.stderr.splitlines()
    assert "seeds.txt, line 2: 'http://[' is not a web address" in bad
    assert unreachable.startswith(f"Cannot archive {closed}: no connection")
    assert (done.returncode, held(archive, site)) == (1, {"/", "/packed"})


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["crawl"], 2, "nothing to crawl"),
        (["crawl", "file:///etc"], 2, "only http, https, ftp and ftps"),
        (["crawl", "URL", "--seeds", "absent"], 2, "Cannot read absent"),
        (["crawl", "URL", "--exclude", "*.zip"], 2, "not a regular expression"),
        (["crawl", "URL", "--max-size", "lots"], 2, "not a size"),
        (["crawl", "URL", "-c", "0"], 2, "--connections must be more than zero"),
        (["crawl", "URL", "-H", "A: b\r\nC: d"], 2, "one line"),
        (["crawl", "URL", "--ca-file", "file"], 2, "holds no certificate"),
        (["crawl", "URL", "-a", "file/below"], 1, "Cannot write to"),
        (["list"], 1, "no archive in web-archive"),
        (["list", "--since", "May"], 2, "not a date"),
        (["reindex"], 1, "no archive"),
        (["crwal"], 2, "Did you mean 'crawl'?"),
        (["crawl", "URL", "--depht", "1"], 2, "--depth"),
        (["crawl", "URL", "--depth", "x"], 2, "See 'webkeep crawl --help'"),
        (["export", "mirror"], 2, "Missing argument 'DEST'"),
    ],
)
def test_bad_input_gets_one_line(site, tmp_path, arguments, status, message):
    (tmp_path / "file").write_text("text")
    done = webkeep(*(site.url if word == "URL" else word for word in arguments), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, message in line) == (status, True)
    assert not (tmp_path / "web-archive").exists()


def test_a_config_file_gives_defaults_that_options_override(site, tmp_path):
    config = f"""urls = ['{site.url}']\r\narchive = 'kept'\r\nScope = 'PAGE'\r\nuser_agent = 'from-file'\r
        [limits]\r\nmax-size = '1GB'\r\nmax_time = 60\r\n[headers]\r\nX-Team = 'maps'\r\n"""
    (tmp_path / "crawl.toml").write_text(config, encoding="utf-8-sig")
    assert webkeep("crawl", "--config", tmp_path / "crawl.toml", "--user-agent", "typed").returncode == 0
    assert held(tmp_path / "kept", site) == {"/"}
    assert (site.hits[0].headers["User-Agent"], site.hits[0].headers["X-Team"]) == ("typed", "maps")
    assert all("typed" in hit.headers["User-Agent"] for hit in site.hits)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("max-page = 1", "Did you mean 'max-pages'?"),
        ("scope = page", "not valid TOML"),
        ("depth = [1, 2]", "one value"),
        pytest.param("depth = " + "9" * 5000, "not valid TOML", id="a huge number"),
        ("seeds = '~nobody-at-all/seeds.txt'", "nobody-at-all"),
    ],
)
def test_a_bad_config_file_is_explained(tmp_path, config, message):
    (tmp_path / "crawl.toml").write_text(config)
    done = webkeep("crawl", "--config", tmp_path / "crawl.toml")
    assert (done.returncode, message in done.stderr) == (2, True)


def test_site_takes_in_subdomains_in_every_command(serve, proxy_to, crawl, archive):
    site, hosts = serve({"/": "<p>herons"}), ["site.test", "blog.site.test", "website.test"]
    crawl(*(f"http://{host}/" for host in hosts), proxy=proxy_to(dict.fromkeys(hosts, site)).address)
    for command in (["list"], ["search", "herons"], ["purge", "--dry-run"]):
        shown = webkeep(*command, "--site", "site.test", "-a", archive).stdout
        assert [host for host in hosts if f"//{host}/" in shown] == hosts[:2]


def test_without_the_cluster_extra_a_database_says_what_to_install(tmp_path):
    (tmp_path / "obstore.py").write_text("raise ImportError(name='obstore')")
    done = webkeep(
        "list", "-a", "postgresql://127.0.0.1:9/web", env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line.endswith('pip install "webkeep[cluster]"')) == (1, True)
