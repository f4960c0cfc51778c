"""Finding a browser that works, `doctor`, and other platforms. Scripts stand in for the browsers that fail."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from webkeep import Archive
from webkeep.browser.failures import StartError, remedy_for
from webkeep.browser.programs import installed_browsers

from support.archives import held, webkeep
from support.site import by_extension, scripted

UBUNTUS_STUB = """[ -x /snap/bin/chromium-absent ] && exec /snap/bin/chromium "$@"
echo "Command '$0' requires the chromium snap to be installed." >&2; exit 1"""
NO_SANDBOX = """echo '[7:7:0101/0.1:FATAL:zygote_host_impl_linux.cc(128)] No usable sandbox! If you' >&2
echo '#0 0x55d <unknown>' >&2; exit 133"""
NO_LIBRARY = "echo 'chrome: error while loading shared libraries: libnss3.so' >&2; exit 127"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves on PATH no browser but those that it is given."""
    folder, usual = tmp_path / "bin", os.environ["PATH"]
    folder.mkdir()
    (folder / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(folder))
    for name in ("HOME", "XDG_DATA_HOME", "PLAYWRIGHT_BROWSERS_PATH"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\nPATH={shlex.quote(usual)}\n{script}\n")
        (folder / name).chmod(0o700)
        return folder / name

    return write


def test_a_browser_that_fails_hides_none_that_works(browse, install, serve, archive):
    stub = install("chromium-browser", UBUNTUS_STUB)
    broken = install("chromium", NO_LIBRARY)
    working = install("google-chrome", 'exec chromium-headless-shell "$@"')
    assert installed_browsers() == [broken, working, stub]
    site = serve({"/": scripted("show('a')"), "*": by_extension})
    assert browse(site.url).is_complete
    assert "/a.png" in held(archive, site)

    done = webkeep("doctor", "-a", archive)
    assert (done.returncode, f"Crawls use {working}, version" in done.stdout) == (0, True)
    assert f'{broken} ended with status 127, saying "chrome: error while loading' in done.stdout


def test_each_browser_s_own_error_is_shown_and_so_is_the_download_s(browse, install, serve, monkeypatch):
    stub = install("chromium-browser", UBUNTUS_STUB)
    monkeypatch.setenv("PLAYWRIGHT_DOWNLOAD_HOST", serve({}).origin)
    reason = browse(serve({"/": scripted("get('a')")}).url).report.crawl.reason
    assert f"""{stub} ended with status 1, saying "Command '{stub}' requires the chromium snap""" in reason
    assert re.search(r"None could be downloaded \(.*404", reason)


def test_a_system_that_forbids_the_sandbox_is_named_as_the_cause(browse, install, serve):
    install("chromium", NO_SANDBOX)
    reason = browse(
        serve({"/": scripted("get('a')")}).url, browser_path=shutil.which("chromium")
    ).report.crawl.reason
    assert """saying "No usable sandbox!". This system does not allow the browser's""" in reason


def test_under_apparmor_the_remedy_is_a_command_that_allows_the_one_browser(install, tmp_path, monkeypatch):
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr("webkeep.browser.failures._APPARMOR_SWITCH", tmp_path / "switch")
    program = Path("/home/o'neil/.cache/ms-playwright/chromium_headless_shell-1260/x/chrome-headless-shell")
    command = remedy_for([StartError(program, "ended", ["No usable sandbox!"])]).split("`")[1]
    install("sudo", 'echo "$@"; cat')
    assert subprocess.run(
        ["sh", "-c", command], input="", capture_output=True, text=True
    ).stdout.splitlines() == [
        "tee /etc/apparmor.d/webkeep-browser",
        f'abi <abi/4.0>, profile webkeep-browser "{str(program).replace("1260", "*")}" flags=(unconfined) {{ userns, }}',
        "apparmor_parser --replace /etc/apparmor.d/webkeep-browser",
    ]


@pytest.mark.parametrize("command", ["record", "login"])
def test_a_window_that_does_not_open_is_given_its_true_cause(install, archive, command):
    words = ["record", "-a", archive] if command == "record" else ["login", "127.0.0.1:9"]
    install("chromium", NO_LIBRARY)
    install("microsoft-edge", NO_SANDBOX)
    done = webkeep(*words)
    assert (done.returncode, "screen" in done.stderr) == (1, False)
    assert all(each in done.stderr for each in ("libnss3.so", "does not allow the browser's sandbox"))
    install("google-chrome", 'exec chromium "$@"')
    assert re.search("Missing X server.* A window needs a screen", webkeep(*words).stderr)


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_snap_s_chromium_is_given_only_folders_that_it_may_write(
    install, archive, tmp_path, monkeypatch, is_encrypted
):
    (tmp_path / "run").mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    monkeypatch.setenv("WEBKEEP_PASSPHRASE", "correct horse")
    if is_encrypted:
        assert webkeep("init", "--encrypt", "-a", archive).returncode == 0
    snap = install("snap", f'touch "${{1#*=}}/Cookies"; echo "${{1#*=}} ${{2#*=}}" > {tmp_path}/given')
    snap.with_name("chromium").symlink_to(snap)
    webkeep("record", "-a", archive)
    profile, cache = map(Path, (tmp_path / "given").read_text().split())
    in_memory, lasting = tmp_path / "run/snap.chromium", tmp_path / "home/snap/chromium/common"
    assert cache.is_relative_to(in_memory)
    assert profile.is_relative_to(in_memory if is_encrypted else lasting)
    assert is_encrypted or webkeep("encrypt", "-a", archive).returncode == 0
    with Archive(archive) as opened:
        assert (opened.folder.profile.exists(), profile.exists()) == (True, False)


def test_doctor_names_each_problem_with_its_remedy(install, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "file"))
    done = webkeep("doctor", "-a", tmp_path / "file/archive")
    assert done.returncode == 1
    assert re.findall(r"(?m)^Problem +(\w+): .*\n +\w", done.stdout) == ["Browser", "Certificates", "Disk"]
    assert "-m playwright install" in done.stdout
    assert not (tmp_path / "home").exists()


def test_a_worker_runs_on_a_selector_loop_though_the_default_is_another():
    """As on Windows, where psycopg accepts no other kind."""
    program = """import asyncio, uvloop
from webkeep.cli.app import main
from webkeep.cluster.service import Service
asyncio.events.new_event_loop = uvloop.new_event_loop
async def run(_): print(isinstance(asyncio.get_running_loop(), asyncio.SelectorEventLoop))
Service.run = run
main()"""
    command = [sys.executable, "-c", program, "worker", "-a", "postgresql://127.0.0.1:9/web"]
    assert subprocess.check_output(command, text=True) == "True\n"


@pytest.mark.thorough
@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_the_types_hold_on_other_platforms(platform, tmp_path):
    command = [sys.executable, "-m", "mypy", "--platform", platform, "--cache-dir", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
