"""wget's flags, HTTrack's filters, the wizard, and testing links."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.model.errors import UsageError
from webkeep.policy.filters import Filters

from support.archives import held, webkeep
from support.ports import free_port
from support.site import Reply, by_extension, image, links, redirect, text

PASTED = (
    "--mirror --execute robots=off --no-verbose --convert-links --backup-converted --page-requisites"
    " --adjust-extension --base=./ --directory-prefix=./ --span-hosts --domains=www.example.test,example.test"
    " http://www.example.test/"
)


def files_in(folder):
    found = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {
        path for path in found if not path.startswith(("_webkeep/", "robots.txt", "404.html", ".nojekyll"))
    }


def test_the_line_that_people_paste_leaves_a_mirror_where_wget_would(serve, proxy_to, tmp_path):
    start = (
        links("/about", "http://example.test/b.html", "http://other.test/") + "<img src=//other.test/x.png>"
    )
    main = serve({"/": start, "/about": "About", "/robots.txt": text("User-agent: *\nDisallow: /")})
    bare, other = serve({"*": by_extension}), serve({"*": by_extension})
    proxy = proxy_to({"www.example.test": main, "example.test": bare, "other.test": other})
    done = webkeep("wget", *PASTED.split(), "-e", f"http_proxy={proxy.address}", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert files_in(tmp_path / "www.example.test") == {
        "index.html",
        "about/index.html",
        "_hosts/example.test/b.html",
    }
    assert other.hits == []
    assert "http://www.example.test/about" in held(tmp_path / "web-archive")


def test_short_flags_and_the_exit_status_for_a_dead_link(serve, tmp_path):
    start = links("a.html", "skip.zip", "../up.html", "gone")
    site = serve({"/docs/": start, "*": by_extension})
    flags = ["-mkEpnp", "-nH", "-R", "zip", "-P", "out", "-U", "Tester", "--warc-file=site"]
    assert webkeep("wget", *flags, site.url + "docs/", cwd=tmp_path).returncode == 8
    assert {"/docs/skip.zip", "/up.html"}.isdisjoint(site.paths)
    assert site.hits_of("/docs/a.html")[0].headers["User-Agent"] == "Tester"
    assert (tmp_path / "out/docs/a.html").is_file()
    assert webkeep("warc", "check", tmp_path / "site.warc.gz").returncode == 0


def test_the_lines_of_an_input_file_are_relative_to_the_base(serve, tmp_path):
    site = serve({"*": by_extension})
    (tmp_path / "list").write_text(f"\ufeff# Ours\r\na.html\r\n\r\n/b.html\r\n{site.url}c.html\r\n")
    assert webkeep("wget", "-i", "list", "-B", site.url + "docs/", cwd=tmp_path).returncode == 0
    assert {"/docs/a.html", "/b.html", "/c.html"} <= held(tmp_path / "web-archive", site)
    assert set(site.paths) == {"/docs/a.html", "/b.html", "/c.html"}
    (tmp_path / "list").write_text("//[broken\n")
    said = webkeep("wget", "-i", "list", "-B", site.url, cwd=tmp_path).stderr
    assert "list, line 1: " in said
    assert "Traceback" not in said


def test_wgets_statuses_for_the_network_certificates_and_logins(serve, tls, tmp_path):
    down = f"http://127.0.0.1:{free_port()}/"
    secure, closed = serve({"/": "x"}, tls=tls), serve({"/": Reply(status=401)})
    done = [webkeep("wget", "-t1", url, cwd=tmp_path) for url in (down, secure.url, closed.url)]
    assert [each.returncode for each in done] == [4, 5, 6]


@pytest.mark.parametrize("flag", ["--post-data=x", "-O", "-nd", "--cut-dirs=2"])
def test_a_flag_that_cannot_be_honoured_is_refused_by_name(tmp_path, flag):
    done = webkeep("wget", flag, "http://site.test/", cwd=tmp_path)
    assert done.returncode == 2
    assert flag.partition("=")[0] in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rules", "url", "verdict"),
    [
        ("-*.gif +www.*.com/*.zip", "https://a.org/x.GIF", False),
        ("-*.gif +www.*.com/*.zip", "https://www.a.com/b/c.zip", True),
        ("-*.gif +www.*.com/*.zip", "https://a.com/c.zip", None),
        ("-*.gif +*/keep/*", "http://a.org/keep/x.gif", True),
        ("+*/keep/* -*.gif", "http://a.org/keep/x.gif", False),
        ("+a.org/*[file].html*[]", "http://a.org/b/c.html", None),
        ("+a.org/*[0-9,x].html", "http://a.org/1x2.html", True),
    ],
)
def test_the_last_filter_that_matches_decides(rules, url, verdict):
    assert Filters([rules]).verdict(url) is verdict


@given(st.text("ab*", min_size=1, max_size=8), st.text("ab", max_size=10))
def test_a_star_matches_anything(rule, rest):
    matches = re.fullmatch(rule.replace("*", ".*"), rest)
    assert bool(Filters([f"+x://{rule}"]).verdict(f"x://{rest}")) == bool(matches)


@pytest.mark.parametrize("rule", ["*.gif", "-mime:image/*", "-*.jpg*[<5]", "+*[z-a]"])
def test_a_filter_that_cannot_be_followed_is_refused(rule):
    with pytest.raises(UsageError, match=re.escape(rule)):
        Filters([rule])


def test_filters_narrow_and_widen_a_crawl(serve, crawl, problems):
    other = serve({"*": image("file")})
    site = serve({"/": "<img src=a.gif>" + links(other.url + "a.zip", other.url + "b.html")})
    crawl(site.url, filters=[f"-*.gif +{other.host}/*.zip"])
    assert (site.paths, other.paths) == (["/"], ["/a.zip"])
    assert "filter" in problems()[site.url + "a.gif"][1]


def test_each_dead_link_is_listed_with_all_its_pages(serve, archive):
    other = serve({"/fine": links("/beyond")})
    dead = ["/gone", "/moved", other.url + "lost"]
    site = serve(
        {"/": links("/a", other.url + "fine", *dead), "/a": links(*dead), "/moved": redirect("/nowhere")}
    )
    done = webkeep("crawl", site.url, "-a", archive, "--check-links", "--browser", "never", "--json")
    assert done.returncode == 1
    assert {each["url"]: each["pages"] for each in json.loads(done.stdout)["dead_links"]} == {
        url: [site.url, site.url + "a"] for url in (site.url + "gone", site.url + "moved", other.url + "lost")
    }
    assert "/beyond" not in other.paths


def test_the_wizard_asks_again_shows_the_command_and_runs_it(serve, tmp_path):
    site = serve({"/": links("a.html", "b.html"), "*": by_extension})
    answers = ["../bad", "birds", "", site.url, "9", "1", "", "-*/b.html", "y"]
    done = webkeep("wizard", input="\n".join(answers) + "\n", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert f"crawl {site.url} '--filter=-*/b.html' --mirror birds/mirror -a birds/archive" in done.stdout
    assert files_in(tmp_path / "birds/mirror") == {"index.html", "a.html"}
