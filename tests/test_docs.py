"""The docs' examples run, against a site on loopback that stands for every host that they name."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import webkeep
from webkeep import Capture, Crawl, Selection, Settings
from webkeep.browser.programs import installed_browsers
from webkeep.model.logins import Login

from support.commands import named_by, parse, printed_by
from support.needs import require
from support.site import Site, image, links, prose

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:[\d* ]+\S+/|\w+=\S+ )?(?:webkeep|scripts/run) (.*)", re.MULTILINE)
HOST = re.compile(r"(https://)?(?:(?:\w+\.)?example\.org|docs\.python\.org)")
# These wait for a person or a cluster, or never end. They are only parsed here, and have tests of their own.
ENDLESS = {"serve", "record", "login", "worker", "--detach", "--every", "--storage"}
EXAMPLE = re.compile(r"^(webkeep \w+ \S+|scripts/run|from webkeep import Archive)", re.MULTILINE)
WITH_EXAMPLES = [name for name, path in PAGES.items() if EXAMPLE.search(path.read_text("utf-8"))]


@pytest.fixture(scope="module")
def site():
    home = f"<title>Tide tables</title>{prose(1)}<img src=/logo.png>{links('/recipe', '/cal?month=1')}"
    served = Site({"/logo.png": image("logo"), "/robots.txt": "", "/sitemap.xml": "", "*": home})
    yield served
    served.stop()


@pytest.fixture(scope="module")
def belongings(site, tmp_path_factory):
    """The files that the examples assume a reader already has."""
    folder = tmp_path_factory.mktemp("belongings")
    archive = str(folder / "web-archive")
    Crawl(site.url, archive, Settings(browser="never", mobile="never", max_rate=0)).run()
    printed_by("export", "warc", str(folder / "old-crawl.warc.gz"), "-a", archive)
    printed_by("export", "wacz", str(folder / "collection.wacz"), "-a", archive)
    for name in ("sites.csv", "ranking.csv"):
        (folder / name).write_text(f"rank,domain\n1,{site.host}\n")
    return folder


@pytest.mark.parametrize("name", WITH_EXAMPLES)
@pytest.mark.usefixtures("without_walks")
def test_the_examples_run(name, site, belongings, tmp_path, monkeypatch):
    require(installed_browsers(), "Chromium")
    monkeypatch.chdir(shutil.copytree(belongings, tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("WEBKEEP_PASSPHRASE", "correct horse")
    monkeypatch.delenv("WEBKEEP_ARCHIVE", raising=False)
    Login().save("club")
    text = HOST.sub(lambda host: site.origin if host[1] else site.host, PAGES[name].read_text("utf-8"))
    for language, block in BLOCK.findall(text.replace("\\\n", "").replace("$HOME/", "./")):
        if language == "toml" and (file := re.match(r"# (\S+)", block)):
            Path(file[1]).write_text(block)
        elif language == "python" and block.startswith("from webkeep"):
            exec(block, {})
        elif language in ("sh", "crontab"):
            for words in (shlex.split(line, comments=True) for line in COMMAND.findall(block)):
                parse(words) if ENDLESS & set(words) else printed_by(*words)


@pytest.mark.parametrize("name", PAGES)
def test_the_commands_and_options_in_the_text_exist(name):
    for span in re.findall(r"`webkeep ([a-z][^`]*)`", PAGES[name].read_text("utf-8")):
        command, rest = named_by(words := span.split())
        assert rest != words, span
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        flags = {word for word in rest if word.startswith("--")} - {"--help"}
        assert words[0] == "wget" or flags <= known, span


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text("utf-8")):
        target = PAGES[name].parent / (file or name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [name for name in PAGES if f"](docs/{name})" not in readme] == ["README.md"]


def test_the_command_reference_is_current():
    written = runpy.run_path(str(ROOT / "scripts/reference"))["reference"]()
    assert PAGES["commands.md"].read_text("utf-8") == written, "Run scripts/reference."


def test_the_library_is_documented():
    names = {*webkeep.__all__, *Capture._fields, *Selection.__dataclass_fields__}
    assert names <= set(re.findall(r"`(\w+)", PAGES["python.md"].read_text("utf-8")))
