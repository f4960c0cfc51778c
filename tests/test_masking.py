"""No credential is stored, and no innocent page is the worse for that."""

import gzip
import json
import os
import shutil
import stat
import subprocess
import zipfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from webkeep import Archive, Collection, Crawl, Library, SeedList, Settings
from webkeep.archive.description import Asked
from webkeep.archive.secrets.scrubbing import learn_from, scrubbed
from webkeep.archive.writer import Writer
from webkeep.model.exchange import Exchange
from webkeep.policy.masking import SecretKind, Secrets, mask_fields, masked_forms
from webkeep.replay.matcher import Matcher, Wanted

from support.archives import WEBKEEP, compressed_rows_in, held, records, webkeep
from support.planted import INNOCENT, Planted
from support.site import Reply, links, scripted
from support.waiting import until
from support.warcs import fill, posted

KEY, SITE = b"key", "https://example.org"
TOKEN = "9f86d081884c7d659a2feaa0c55ad015"


def contents_of(path):
    if path.is_dir():
        return b"".join(map(contents_of, path.iterdir()))
    if path.suffix == ".wacz":
        with zipfile.ZipFile(path) as package:
            parts = [package.read(name) for name in package.namelist()]
    else:
        parts = [path.read_bytes(), compressed_rows_in(path)]
    while any(part.startswith(b"\x1f\x8b") for part in parts):
        parts = [gzip.decompress(part) if part.startswith(b"\x1f\x8b") else part for part in parts]
    return b"".join(parts)


def assert_clean_and_whole(planted, site, archive):
    exports = archive.parent / "exports"
    exports.mkdir()
    for kind, name in (("warc", "a.warc.gz"), ("wacz", "a.wacz"), ("mirror", "mirror")):
        assert webkeep("export", kind, exports / name, "-a", archive).returncode == 0
    assert "agenda" in webkeep("search", "agenda", "-a", archive).stdout  # This also builds the text index.
    decoded = b"".join(record.content for record in records(archive))
    assert planted.leaks_in(contents_of(archive) + contents_of(exports) + decoded) == []
    assert planted.refused == []
    with Archive(archive) as opened:
        for target in INNOCENT:
            page = opened.find(site.url + target)
            assert (page.url, opened.document(page).content.decode()) == (
                site.url + target,
                planted.page_of(target),
            )
        script = opened.find(f"{site.url}app.js?dpl={planted.deployment}")
        assert planted.deployment in script.url
        assert planted.deployment.encode() in opened.document(script).content
        assert (
            Matcher(opened).find(Wanted(f"{site.url}reset?token={planted.secrets['reset']}")).title == "Reset"
        )
    assert webkeep("warc", "check", *(archive / "warcs").iterdir()).returncode == 0


@pytest.mark.parametrize("seed", [0])
def test_a_recording_keeps_no_planted_secret(window, serve, tls, ca_file, archive, seed):
    planted = Planted(seed)
    site = serve({"*": planted.answer}, tls=tls)
    open_window = window("--ca-file", ca_file)
    open_window.context.add_cookies(
        [{"name": "sessionid", "value": planted.secrets["session"], "url": site.url}]
    )
    tab = open_window.new_tab(site.url)
    # This answer must be stored before a later request shows that it holds a credential.
    until(lambda: "/api/config" in held_so_far(archive, site))
    tab.evaluate("goOn()")
    expect(tab).to_have_title("Done")
    for target in ("account", f"reset?token={planted.secrets['reset']}", "authorize", *INNOCENT):
        tab.goto(site.url + target)
    open_window.stop()
    assert_clean_and_whole(planted, site, archive)


def held_so_far(archive, site):
    """From the catalog, since the WARC file is still being written."""
    with Archive(archive) as opened:
        return {each.url.removeprefix(site.origin) for each in opened.captures()}


@pytest.mark.parametrize("seed", [100])
def test_a_signed_in_crawl_keeps_no_planted_secret(serve, browse, archive, tmp_path, seed):
    planted, cookies = Planted(seed), tmp_path / "cookies.txt"
    site = serve({"*": planted.answer})
    cookies.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t0\tsessionid\t{planted.secrets['session']}\n")
    assert browse(site.url, cookies=cookies, user=planted.basic, allow_post=".").is_complete
    assert "/api/mfa" in site.paths
    assert_clean_and_whole(planted, site, archive)


def test_a_link_that_holds_the_session_is_followed_and_still_leads_to_its_page(serve, crawl, archive):
    site = serve({"/": links(f"/inbox?s={TOKEN}"), f"/inbox?s={TOKEN}": "<title>Inbox</title>"})
    crawl(site.url, headers=[f"Cookie: sid={TOKEN}"])
    assert TOKEN.encode() not in contents_of(archive)
    with Archive(archive) as opened:
        inbox = opened.find(f"{site.url}inbox?s={TOKEN}")
        assert inbox.url.removeprefix(site.origin).encode() in opened.document(opened.find(site.url)).content
        assert inbox.title == "Inbox"


@pytest.mark.parametrize("headers", [[], ["Cookie: member=1"]])
@pytest.mark.parametrize("start", [f"/?access_token={TOKEN}%2B/=", f"/invite/{TOKEN}/"])
def test_a_seed_s_token_is_sent_as_typed_and_stored_nowhere(serve, crawl, archive, start, headers):
    form = "<form action=/list><select name=year><option>1999</select></form>"
    site = serve({start: links("next") + form, "*": "<title>Next</title>"})
    report = crawl(site.origin + start, headers=headers, scope="host", sitemaps=False).report
    assert TOKEN.encode() not in contents_of(archive)
    assert site.paths[0] == start
    assert ("/list?year=1999" in site.paths) == (not headers)  # A token alone does not make it signed in.
    assert report.pages == len(site.paths) > 1
    with Archive(archive) as opened:
        assert [opened.find(site.origin + start).url] == report.crawl.seeds


def test_a_seed_with_a_token_is_not_due_again_at_once(serve, archive):
    seed = serve({"/": "home"}).url + f"?access_token={TOKEN}"
    with Library(archive, create=True) as opened:
        name = opened.save(Collection(title="Club", seed_lists=[SeedList([seed])], every=3600)).name
    Crawl(seed, archive, Settings(browser="never", mobile="never"), collection=name).run()
    with Library(archive) as opened:
        assert opened.turns(name, only_if_due=True) == []


def test_a_seed_whose_token_is_recognised_late_stays_in_its_crawl_s_record(serve, crawl, archive):
    site = serve({"/": links("/a"), "/a": f"<script>start({{'access_token': '{TOKEN}'}})</script>"})
    report = crawl(f"{site.url}?t={TOKEN}", user="a:b").report
    assert TOKEN.encode() not in contents_of(archive)
    assert (report.pages, report.crawl.seeds[0][:-16]) == (2, f"{site.url}?t=masked-")


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "beside another writer"])
def test_a_late_credential_that_its_crawl_could_not_mask_is_masked_before_an_export(
    serve, crawl, archive, notices, is_killed
):
    late = f"<script>start({{'access_token': '{TOKEN}'}})</script>" + links("/slow")
    site = serve(
        {"/": f"<p>{TOKEN} to=%3D{TOKEN}" + links("/a"), "/a": late, "/slow": Reply(wait=30 * is_killed)}
    )
    if is_killed:
        command = [*WEBKEEP, "crawl", site.url, "-a", archive, "--user", "a:b", "--browser", "never"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                until((archive / "to-mask.json").exists)
            finally:
                process.kill()
    else:
        with Archive(archive, create=True) as opened, closing(Writer(opened, "other", {})):
            crawl(site.url, user="a:b")
        assert "cannot be masked now" in notices[-1]
    assert TOKEN.encode() in contents_of(archive / "warcs")
    assert TOKEN not in (archive / "to-mask.json").read_text()
    with Library(shutil.copytree(archive, archive.parent / "copy")) as library:
        library.export(by_a_program := archive.parent / "program.warc.gz", with_private=True)
    assert TOKEN.encode() not in contents_of(by_a_program)
    assert webkeep("export", "warc", out := archive.parent / "out.warc.gz", "-a", archive).returncode == 0
    assert TOKEN.encode() not in contents_of(archive) + contents_of(out)
    assert not (archive / "to-mask.json").exists()


def test_a_late_credential_is_taken_out_of_revisits_too(serve, browse, archive):
    page = scripted(
        f"const handle='{TOKEN}';fetch('/me',{{headers:{{Authorization:'Bearer '+handle}}}})", links("/b")
    )
    site = serve({"/": page, "/b": page, "/me": Reply("{}", "application/json")})
    browse(site.url, headers=["Cookie: member=1"])
    assert TOKEN.encode() not in contents_of(archive)
    with Archive(archive) as opened:
        assert b"handle='masked-" in opened.document(opened.find(site.url + "b")).content
    assert held(archive, site) == {"/", "/b", "/me"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_new_archive_is_private_and_so_is_one_that_gains_a_session(serve, crawl, archive):
    site = serve({"/": "home"})
    crawl(site.url)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o700
    archive.chmod(0o755)
    crawl(site.url)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o755
    crawl(site.url, user="a:b", keep_secrets=True)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "address",
    [
        *(
            "/x?access_token={}",
            "/x#id_token={}&a=1",
            "/reset?token={}",
            "/?code={}&state=7",
            "/x;jsessionid={}?a=1",
        ),
        *("/in?user=a&pass={}", "/x?password={}", "/password/reset/{}", "/x?api_key={}", "/x?session_id={}"),
    ],
)
@given(
    st.lists(
        st.from_regex(r"[a-f]{3}[0-9]{3}[a-f0-9]{26}", fullmatch=True), min_size=2, max_size=2, unique=True
    )
)
def test_masked_addresses_stay_apart_and_are_found_again(address, values):
    real = [SITE + address.format(value) for value in values]
    masked = list(map(Secrets(KEY).out_of_url, real))
    assert masked[0] != masked[1]
    assert values[0] not in masked[0]
    assert masked[0] in masked_forms(real[0], KEY)
    assert Secrets(KEY).out_of_url(masked[0]) == masked[0]
    assert Secrets(b"another").out_of_url(real[0]) != masked[0]


@given(st.text(min_size=1).filter(lambda text: text.strip().lower() not in ("", "true", "false")))
def test_json_stays_json_without_its_passwords(password):
    inline = json.dumps({"query": f"{{me(password:{json.dumps(password)})}}"})
    assert json.loads(mask_fields(inline.encode())) == {"query": '{me(password:"[masked]")}'}
    body = json.dumps({"user": {"newPassword": password, "otp": 123456}, "page": 2})
    assert json.loads(mask_fields(body.encode())) == {
        "user": {"newPassword": "[masked]", "otp": "[masked]"},
        "page": 2,
    }


@pytest.mark.parametrize(
    "body",
    [
        "<a><password><![CDATA[{}]]></password></a>",
        "<login password='{}'/>",
        '<param name="pwd" value="{}"/>',
        "<member><name>password</name><value><string>{}</string></value></member>",
        '--b\r\nContent-Disposition: form-data; name="password"\r\nContent-Type: text/plain\r\n\r\n{}\r\n--b--',
    ],
)
def test_a_password_is_masked_in_other_formats(body):
    assert mask_fields(body.format("hunter2").encode()) == body.format("[masked]").encode()


def stored(target, answer="", kind="application/json", sent="", header="Accept: */*"):
    secrets, head = Secrets(KEY), f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode()
    asked = f"POST {target} HTTP/1.1\r\n{header}\r\n\r\n".encode()
    exchange = Exchange(SITE + target, 0, asked, head, 200, answer.encode(), request_body=sent.encode())
    learn_from(secrets, exchange)
    masked = scrubbed(exchange, secrets)
    return masked.url + (masked.request_body + masked.body).decode()


@pytest.mark.parametrize(
    "exchange",
    [
        {"target": f"/accounts/reset/MQ/cb1x2y-{TOKEN}/"},
        {"target": f"/email/verify/1?expires=1&signature={TOKEN}"},
        {"target": f"/users/confirmation?confirmation_token={TOKEN}"},
        {"target": f"/cas?ticket=ST-1-{TOKEN}"},
        {"target": f"/in?next=%2Fapi%3Faccess_token%3D{TOKEN}"},
        {"target": "/acs", "sent": f"SAMLResponse={TOKEN}&RelayState=1"},
        {"target": "/x", "sent": f'{{"postBody":"id_token={TOKEN}&providerId=a"}}'},
        {"target": "/x", "sent": "u=a&password=b", "answer": f'{{"refresh":"{TOKEN}"}}'},
        {"target": "/x", "kind": "text/html", "answer": f"<input name='id_token' value='{TOKEN}'>"},
        {
            "target": "/x",
            "kind": "text/html",
            "answer": f'<p data-page="{{&quot;jwt&quot;:&quot;{TOKEN}&quot;}}">',
        },
        {"target": "/x", "header": f"X-Api-Key: {TOKEN}", "answer": f'["{TOKEN}"]'},
    ],
)
def test_tokens_as_common_software_sends_them(exchange):
    assert TOKEN not in stored(**exchange)


@pytest.mark.parametrize(
    "name",
    [
        "form[plainPassword][first]",
        "current_pass",
        "pass[pass1]",
        "pass1-text",
        "user[pass]",
        "user[otp_attempt]",
    ],
)
def test_a_plain_password_is_masked_also_where_the_answer_repeats_it(name):
    assert "hunter" not in stored(
        "/x", '{"snapshot":"{\\"p\\":\\"hunterBx\\"}"}', sent=f"u=a&{name}=hunterBx"
    )


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("text/html", '<script>c={password:"passwordConfirmation",auth:"isAuthenticated"}</script>'),
        ("text/html", '<a href="/docs/verify/internationalization-settings">'),
        ("application/json", '{"password":"Passwortbestätigung","secret":"Sitzungsverwaltung"}'),
        ("application/json", '{"api_key":"YOUR_API_KEY_HERE","access_token":"YOUR_ACCESS_TOKEN"}'),
        ("application/json", '[{"session_id":"7c9e6679-7425-40de-944b-e07fc1f90ae7"}]'),
    ],
)
def test_labels_examples_and_ids_are_left_alone(kind, answer):
    assert stored("/x", answer, kind) == f"{SITE}/x{answer}"


def test_no_token_is_missed_among_very_many():
    secrets, tokens = Secrets(KEY), [f"{TOKEN}{n:04}" for n in range(2000)]
    text = json.dumps([{"access_token": each} for each in tokens]).encode()
    secrets.add_fields(text, is_signing_in=False)
    assert TOKEN.encode() not in secrets.out_of_text(text)
    assert TOKEN.encode() not in secrets.copy().out_of_text(text)  # Parsers and tabs mask with a copy.


def test_innocent_requests_stay_apart():
    secrets = Secrets(KEY)
    secrets.add(SecretKind.PASSWORD, "tern")
    for body in (
        b"session_id=101",
        b'{"token":"%s"}' % TOKEN.encode(),
        b'{"photo_id":4012888888881881}',
        b"q=terns",
    ):
        assert secrets.out_of_request(body) == body


def test_a_post_that_format_0001_masked_is_still_found(archive):
    fill(archive, posted(SITE + "/talk", '{"session_id":"[masked]"}', "the talk"))
    with Archive(archive) as opened:
        assert Matcher(opened).find(Wanted(SITE + "/talk", None, "POST", b'{"session_id":"101"}'))
    assert Asked.sending("POST", b"session_id=101", "") != Asked.sending("POST", b"session_id=102", "")
