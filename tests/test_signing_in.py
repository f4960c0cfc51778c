import json
import shutil
import stat
import subprocess
import sys

import pytest

from webkeep import Archive, WebkeepError
from webkeep.model.cookie_file import read_cookie_file
from webkeep.model.logins import Login, path_of

from support.archives import everything_in, held
from support.members import FLOWS, PASSWORD, SESSION, members_area
from support.needs import require
from support.site import Reply, by_extension, links, redirect, scripted
from support.waiting import until

TOKEN = "k3J9xQ2mZp7Lw5Vb8Rt4Yc6N"


@pytest.fixture
def members(serve):
    return members_area(serve)


@pytest.fixture
def cookies(tmp_path):
    (tmp_path / "cookies.txt").write_text(f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tm\t{SESSION}\n")
    return tmp_path / "cookies.txt"


def assert_whole_and_harmless(site, archive):
    assert not {"/logout", "/items/1/delete", "/x7", "/item.json"} & set(site.paths)
    stored = everything_in(archive)
    assert not [each for each in (SESSION, PASSWORD, "correct+horse") if each.encode() in stored]
    with Archive(archive) as opened:
        assert {opened.find(f"{site.url}{n}.html").status for n in range(30)} == {200}
        assert b"session='masked-" in opened.document(opened.find(site.url)).content


@pytest.mark.parametrize("name", FLOWS)
def test_a_flow_signs_in_and_leaves_no_secret(members, browse, archive, tmp_path, name):
    (tmp_path / name).write_text(FLOWS[name])
    assert browse(members.url, flows=tmp_path / name).is_complete
    assert_whole_and_harmless(members, archive)
    assert "/tab.json" not in members.paths


@pytest.mark.parametrize("explore", [None, "normal"])
def test_a_members_area_is_explored_only_on_request(members, browse, archive, cookies, explore):
    assert browse(members.url, cookies=cookies, explore=explore).is_complete
    assert_whole_and_harmless(members, archive)
    assert ("/tab.json" in members.paths) == bool(explore)


def test_a_member_s_pages_open_no_edit_form_and_post_only_what_reads(serve, browse, cookies, problems):
    source = """get('sessions/ping',{method:'POST',body:'page=3'});navigator.sendBeacon('/seen');fetch('/3/edit/');
    get('graphql',{method:'POST',body:JSON.stringify({query:'{me{name}}'})});fetch('/x?p=4')"""
    site = serve({"/": scripted(source, links("/4/edit/") + "<a href=/x?p=4>Edit</a>"), "*": by_extension})
    assert browse(site.url, cookies=cookies).report.sent == {"POST": 1}
    assert site.paths == ["/", "/graphql.json"]
    assert problems()[site.url + "4/edit/"] == ("skipped", "it would open an edit form")


def test_an_edit_form_that_nothing_gave_away_is_the_only_one_opened(serve, crawl, cookies):
    form = "<title>Editing photo Tern</title><form method=POST><input name=t value=Tern></form>"
    essay = "<title>Editing tips</title><form method=post><input name=author value=Kim></form>"
    site = serve(
        {
            "/": links("/photos/1/?from=home", "/essays/1/"),
            "/photos/1/": form + links("/photos/2/", "/photos/2/usage/"),
            "/essays/1/": essay + links("/essays/2/"),
            "*": "",
        }
    )
    crawl(site.url, cookies=cookies)
    assert sorted(site.paths) == ["/", "/essays/1/", "/essays/2/", "/photos/1/?from=home", "/photos/2/usage/"]


def test_links_found_before_a_flow_signed_in_are_judged_again(serve, browse, tmp_path):
    site = serve(
        {"/": "<input type=password><button>In</button>" + links("/7/delete", "/a.html"), "*": by_extension}
    )
    steps = "async def flow(page):\n    await page.fill('input', 'hunter2')\n    await page.click('button')\n"
    (tmp_path / "in.py").write_text(steps)
    browse(site.url, flows=tmp_path / "in.py")
    assert site.paths == ["/", "/a.html"]


def test_a_lost_session_stops_the_crawl_and_a_new_one_resumes_it(members, crawl, archive, cookies):
    members.session_lasts = 10
    summary = crawl(members.url, cookies=cookies)
    assert "session was lost" in summary.report.crawl.reason
    with Archive(archive) as opened:
        assert not [capture for capture in opened.captures() if capture.location and ".html" in capture.url]
    members.session_lasts = 1000
    assert crawl(members.url, cookies=cookies).is_complete
    assert_whole_and_harmless(members, archive)


def test_a_failing_step_is_reported_and_the_crawl_goes_on(
    serve, browse, archive, problems, tmp_path, monkeypatch
):
    monkeypatch.setattr("webkeep.browser.playing.STEP_TIME", 1)
    site = serve({"/": "<input id=u>" + links("/a.html"), "*": by_extension})
    (tmp_path / "in.json").write_text(FLOWS["in.json"])
    assert browse(site.url, flows=tmp_path / "in.json").is_complete
    assert "in.json failed at step 2" in problems()[site.url][1]
    with Archive(archive) as opened:
        assert opened.find(f"urn:flow-failure:{site.url}")
        assert opened.find(site.url + "a.html")


def test_a_flow_is_played_on_the_pages_that_match(serve, browse, tmp_path):
    form = "<form method=post><button>Show</button></form>"
    site = serve(
        {
            "/": links("/a", "/b"),
            "*": lambda hit: links(hit.path + "-result") if hit.method == "POST" else form,
        }
    )
    (tmp_path / "show.py").write_text("async def flow(page):\n    await page.click('button')\n")
    browse(site.url, flows=tmp_path / "show.py", flow_on="/b$")
    assert [hit.path for hit in site.hits if hit.method == "POST"] == ["/b"]
    assert "/b-result" in site.paths


def test_a_recorded_flow_acts_in_another_site_s_frame_and_in_pop_ups(
    serve, proxy_to, browse, archive, tmp_path
):
    def step(kind, target, selector="body", **more):
        return {"type": kind, "target": target, "selectors": [[selector]], **more}

    opening = (
        """$('b').onclick=()=>open('http://id.test/in?state=new','','popup');onmessage=({data})=>get(data)"""
    )
    body = "<b>Sign in</b> <a href=/help target=_blank>Help</a><iframe src=http://id.test/frame?n=2></iframe>"
    site = serve(
        {
            "/": scripted(opening, body),
            "/help": scripted("$('i').onclick=()=>get('more')", "<i>More</i>"),
            "*": by_extension,
        }
    )
    form = "<form method=post action=/{}><input name=word type=password></form>"
    other = serve(
        {
            "/frame?n=2": form.format("framed") + "<iframe src=/inner></iframe>",
            "/inner": scripted("$('u').onclick=()=>get('deep')", "<u>Deep</u>"),
            "/in?state=new": form.format("done"),
            "/done": "<script>opener.postMessage('welcome','*');close()</script>",
            "*": by_extension,
        }
    )
    framed, popup, helping = (
        "http://id.test/frame?n=1",
        "http://id.test/in?state=old",
        "http://site.test/help",
    )
    enter = [{"type": kind, "key": "Enter"} for kind in ("keyDown", "keyUp")]
    steps = [
        step("click", framed, "u", frame=[0]),
        step("change", framed, "input", value="first-secret"),
        *(each | {"target": framed} for each in enter),
        step("click", "main", "b"),
        step("change", popup, "input", value="second-secret"),
        *(each | {"target": popup} for each in enter),
        step("close", popup),
        step("click", "main", "a"),
        step("click", helping, "i"),
        step("close", helping),
    ]
    (tmp_path / "in.json").write_text(json.dumps({"steps": steps}))
    proxy = proxy_to({"site.test": site, "id.test": other}).address
    assert browse("http://site.test/", flows=tmp_path / "in.json", proxy=proxy, scope="page").is_complete
    posted = [(hit.path, hit.body) for hit in other.hits if hit.method == "POST"]
    assert posted == [("/framed", b"word=first-secret"), ("/done", b"word=second-secret")]
    assert {
        "http://id.test/deep.json",
        "http://site.test/welcome.json",
        "http://site.test/more.json",
    } <= held(archive)
    assert b"-secret" not in everything_in(archive)
    with Archive(archive) as opened:
        assert not opened.find("urn:flow-failure:http://site.test/")


def test_basic_authentication(serve, crawl, archive):
    site = serve(
        {"/": lambda hit: "in" if hit.headers["Authorization"] == "Basic YTpi" else Reply(status=401)}
    )
    assert not crawl(site.url, user="a:b").seed_errors
    assert b"YTpi" not in everything_in(archive)


def test_cookie_files_as_people_save_them(cookies):
    clean, text = read_cookie_file(cookies), cookies.read_text()
    for saved in (
        "\ufeff" + text,
        "My cookies\r\n\r\n" + text,
        text.replace("\t", "  "),
        text.replace("FALSE", "false"),
    ):
        cookies.write_bytes(saved.encode())
        assert read_cookie_file(cookies) == clean
    cookies.write_text('[{"name": "m"}]')
    with pytest.raises(WebkeepError, match="Netscape"):
        read_cookie_file(cookies)


def test_login_keeps_a_session_for_its_owner_alone(serve, members, crawl, archive, tmp_path, monkeypatch):
    require(shutil.which("xvfb-run"), "Xvfb")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    kept = f"""sessionStorage.tab = 'first'; const request = indexedDB.open('auth', 3);
        request.onupgradeneeded = () => request.result.createObjectStore('users').put({{token: '{TOKEN}', since: new Date(5)}}, 'me');
        request.onsuccess = () => show(navigator.webdriver ? 'robot' : 'in')"""
    door = serve(
        {"/": Reply(scripted(kept), headers={"Set-Cookie": f"m={SESSION}; HttpOnly; SameSite=Strict"})}
    )
    command = ["xvfb-run", "-a", sys.executable, "-m", "webkeep", "login", door.url, "--name", "club"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as login:
        until(lambda: door.hits_of("/in.png") or login.poll() is not None)
        login.communicate(b"\n")
    assert stat.S_IMODE(path_of("club").stat().st_mode) == 0o600
    assert [(each.value, each.same_site) for each in Login.load("club").cookies] == [(SESSION, "Strict")]
    crawl(members.url, login="club")
    assert_whole_and_harmless(members, archive)

    door.routes["/inside"] = scripted("""indexedDB.open('auth', 3).onsuccess = ({target}) => {
        target.result.transaction('users').objectStore('users').get('me').onsuccess = ({target: {result}}) =>
          fetch(`/mine?as=${result.token}&of=${sessionStorage.tab}${result.since.getTime()}`) }""")
    crawl(door.url + "inside", login="club", browser="auto", check=False, scope="page")
    assert door.paths[-1] == f"/mine?as={TOKEN}&of=first5"
    assert len({hit.headers["User-Agent"] for hit in door.hits}) == 1
    assert TOKEN.encode() not in everything_in(archive)


def test_a_session_that_ended_between_crawls_is_noticed_behind_a_public_seed(serve, crawl, cookies, archive):
    site = serve({"/": links(*(f"/{n}.html" for n in range(8))), "/login": "Sign in", "*": by_extension})
    assert crawl(site.url, cookies=cookies).is_complete
    site.routes["/0.html"] = redirect("/login")  # One page that is withdrawn says nothing of the session.
    assert crawl(site.url, cookies=cookies).is_complete
    site.routes["*"] = lambda hit: redirect("/login") if hit.path.endswith(".html") else None
    assert "the session was lost" in crawl(site.url, cookies=cookies).report.crawl.reason
    with Archive(archive) as opened:
        assert {each.url for each in opened.captures() if each.location} == {site.url + "0.html"}


def test_the_notice_names_a_header_that_counts_as_signing_in(serve, crawl, notices):
    crawl(serve({"/": "home"}).url, headers=["X-Project: town"])
    assert "The header X-Project" in notices[0]
    assert "Forms are not tried" in notices[0]
