"""`--browser auto` opens every page that runs scripts, and spends more only on those that have more."""

import io

import pytest
from PIL import Image

from webkeep.archive.archive import Archive
from webkeep.browser import machine, pool
from webkeep.extract.document import Document
from webkeep.extract.features import Slot, slots_of

from support.archives import held
from support.site import by_extension, links, script, scripted

# The pages differ only in their address and length. The odd ones are longer, so they are never tried first.
ODDITIES = """
const load = (name) => fetch('/' + name + '.json');
const add = (tag, style) => Object.assign(document.body.appendChild(document.createElement(tag)), {style});
const corner = 'position:fixed;right:0;bottom:0;width:40px;height:40px';
({
  '/request': () => load('request'),
  '/timer': () => setTimeout(load, 30000, 'timer'),
  '/link': () => (add('a').href = '/linked' + '.html'),
  '/control': () => (add('button', corner).onclick = () => load('control')),
  '/scroll': () => new IntersectionObserver(([seen]) => seen.isIntersecting && load('scroll'))
    .observe(add('p', 'margin:3000px 0 0 1100px;height:9px')),
  '/parting': () => addEventListener('pagehide', () => navigator.sendBeacon('/left')),
  '/consent': () => {
    const wall = Object.assign(add('div', corner), {innerHTML: '<button>OK</button> cookies'});
    wall.firstChild.onclick = () => wall.remove() || load('consent');
  },
})[location.pathname]?.();
"""
PLAIN = [f"/{n}" for n in range(4)]


def look_alikes(serve, *odd):
    pages = {
        path: f"<script src=/site.js defer></script><body><h1>Story {path}</h1>{' ' * 9000 * len(path)}"
        for path in (*PLAIN, *odd)
    }
    return serve({"/": links(*pages), **pages, "/site.js": script(ODDITIES), "*": by_extension})


def test_a_look_alike_is_opened_and_gets_the_full_treatment_only_if_it_has_more(serve, browse, archive):
    loading = ["/request", "/timer", "/control", "/scroll", "/consent"]
    site = look_alikes(serve, *loading, "/link", "/parting")
    rendered = browse(site.url).report.rendered
    assert {"/linked.html", *(f"{path}.json" for path in loading)} <= held(archive, site)
    assert (rendered.pages, rendered.skipped, rendered.audits, rendered.pending) == (11, 0, 0, 0)
    assert "/left" not in site.paths
    with Archive(archive) as opened:

        def made(kind, path):
            return opened.made_of(kind, site.url + path[1:])

        assert all(made("pageinfo", path) and path.encode() in made("text", path) for path in PLAIN)
        assert sum(bool(made("view", path)) for path in PLAIN) == 1
        for path in (*loading, "/link"):
            assert Image.open(io.BytesIO(made("view", path))).size == (1280, 720)


def test_a_page_that_waits_for_a_database_and_a_key_is_waited_for(serve, browse):
    source = """indexedDB.open('notes').onsuccess = async () => {
        const key = await crypto.subtle.importKey('raw', new Uint8Array(9), 'PBKDF2', false, ['deriveBits']);
        const slowly = {name: 'PBKDF2', hash: 'SHA-256', salt: new Uint8Array(9), iterations: 1e6};
        await crypto.subtle.deriveBits(slowly, key, 256);
        get('notes') }"""
    site = serve({"/": scripted(source), "*": by_extension})
    browse(site.url, explore="off")
    assert site.paths == ["/", "/notes.json"]


def test_what_a_sample_left_unopened_is_counted_and_never_passes_for_unchanged(serve, browse):
    site = look_alikes(serve)
    sampled = browse(site.url, browser="sample").report.rendered
    assert sampled.skipped
    assert "with scripts not opened" in sampled.in_words()
    assert browse(site.url, browser="sample").report.rendered.unchanged == len(PLAIN)
    opened = browse(site.url).report.rendered
    assert (opened.pages >= sampled.skipped, opened.pages + opened.unchanged) == (True, len(PLAIN))
    assert browse(site.url).report.rendered.unchanged == len(PLAIN)


def test_a_value_that_turns_up_in_a_request_marks_its_place():
    markup = b'<code class="big language-rust"></code><p data-map=Oslo class="min-ified js" id=rus>'
    asked = ["http://a.test/prism-rust.min.js", "http://big.test/maps?of=oslo"]
    assert slots_of(Document("http://a.test/", markup, "text/html"), asked) == {
        Slot("code", "class", "language-"),
        Slot("p", "data-map", ""),
    }


@pytest.mark.parametrize(
    ("membership", "limits", "tabs"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, 5),
        ("0::/a/b", {"a/cpu.max": "150000 100000"}, 3),
        ("0::/", {"memory.max": "2000000000"}, 2),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "500000000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_tabs_follow_the_cores_and_memory_that_may_be_used(tmp_path, monkeypatch, membership, limits, tabs):
    for name, content in {"membership": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr("os.sysconf", lambda _: 100_000, raising=False)
    assert pool.tab_count.__wrapped__() == tabs
