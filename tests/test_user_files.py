"""Cookie files, flows and paths, as editors and spreadsheets leave them."""

import json

import pytest

from webkeep.crawl.inputs.flowfile import read_flow
from webkeep.model.address import Address
from webkeep.model.cookie_file import read_cookie_file
from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError
from webkeep.model.logins import login_for
from webkeep.model.settings import Settings
from webkeep.model.textfile import read_text

from support.commands import ROOT


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_the_same_from_any_system(saved, encoding):
    text = "<meta charset=latin1>é\r\na\rb\n"
    assert read_text(saved(text, encoding)) == "<meta charset=latin1>é\na\nb\n"


def test_a_letter_in_another_encoding_is_not_guessed_at(saved):
    with pytest.raises(UsageError, match=r"line 2 .* UTF-8"):
        read_text(saved("depth = 1\r\nuser = 'zoë:x'", "cp1252"))


def test_a_windows_path_that_toml_has_unescaped_is_refused():
    with pytest.raises(UsageError, match="single quotes"):
        Address.of("C:\new")


@pytest.mark.parametrize(
    "line",
    [
        ".a.org\tTRUE\t/\tFALSE\t9\tsid\tx y",
        "A.org:8080 \t true\t/\tfalse\t9.5\t sid \tx y\t\t",
        ".a.org   TRUE   /   FALSE   9   sid   x y",
    ],
)
def test_cookies_after_an_editor(saved, line):
    assert read_cookie_file(saved(line)) == [Cookie(".a.org", "/", "sid", "x y", expires=9)]


@pytest.mark.parametrize(
    ("host", "expires"), [("a.org", "1\xa0900\xa0000"), ("a.org", "1 900 000"), (".", "0"), ("[", "0")]
)
def test_a_spoiled_cookie_is_named(saved, host, expires):
    with pytest.raises(UsageError, match="line 1 is not a cookie"):
        read_cookie_file(saved(f"{host}\tTRUE\t/\tFALSE\t{expires}\tsid\tx"))


def test_a_cookie_for_an_ipv6_address_goes_to_that_seed(saved):
    settings = Settings(cookies=saved("[2001:db8::1]\tFALSE\t/\tFALSE\t0\tsid\tx"))
    assert login_for(settings, ["http://[2001:db8::1]/"]).cookies == [Cookie("2001:db8::1", "/", "sid", "x")]


def test_a_block_list_is_found_beside_the_config_file_that_names_it(saved, tmp_path):
    context = ROOT.commands["crawl"].make_context("crawl", ["--config", str(saved("block-list = 'ads.txt'"))])
    assert list(map(str, context.params["block_lists"])) == [str(tmp_path / "ads.txt")]


def test_a_flow_that_was_edited_by_hand(saved):
    steps = [{"type": "change", "selectors": "#year", "value": 1999, "frame": ["0"]}]
    assert read_flow(saved(json.dumps({"steps": steps}))).steps == (
        (1, "fill", ("css=#year",), "1999", (0,), ""),
    )


@pytest.mark.parametrize(
    "step", [{"type": "setViewport", "width": 1e999, "height": 1}, {"type": "navigate", "url": None}]
)
def test_a_step_that_cannot_be_played_is_refused_before_the_crawl(saved, step):
    with pytest.raises(UsageError, match="is not a DevTools Recorder flow"):
        read_flow(saved(json.dumps({"steps": [step]})))


def test_an_option_s_index_must_be_a_number(saved):
    commands = [{"command": "select", "target": "id=year", "value": "index=abc"}]
    with pytest.raises(UsageError, match="cannot play: number 1, 'select index=abc'"):
        read_flow(saved(json.dumps({"tests": [{"commands": commands}]})))
