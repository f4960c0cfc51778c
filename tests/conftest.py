import asyncio
import gc
import os
import shutil
import ssl
import sys
import threading
from pathlib import Path

import pytest
import trustme
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from webkeep import Archive, Crawl, Settings
from webkeep.browser.programs import installed_browsers
from webkeep.crawl.parsing import process
from webkeep.export.mirror import MirrorSettings, export_mirror
from webkeep.frontier.entry import NOT_WHOLE
from webkeep.frontier.history import History
from webkeep.server import Server, ServerSettings

from support.cluster import S3, Cluster, Postgres, postgres_programs
from support.needs import require
from support.nginx import LibraryBehindNginx
from support.proxy import Proxy
from support.recorder import Screen, Window
from support.settings import QUICK
from support.site import Site
from support.static import Static

expect.set_options(timeout=30_000)
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")
# Playwright's driver starts hundreds of times, and spends half of that on compiling itself.
os.environ.setdefault("NODE_COMPILE_CACHE", str(Path(__file__).parents[1] / ".cache" / "node"))


def pytest_collection_finish():
    """Tunes the garbage collector as the command does. By default it would scan every module many times a crawl."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def servers():
    """Takes a server, gives it back, and stops it after the test."""
    started = []
    yield lambda server: started.append(server) or server
    for server in started:
        server.stop()


@pytest.fixture
def serve(servers):
    return lambda routes, **options: servers(Site(routes, **options))


@pytest.fixture
def proxy_to(servers):
    return lambda sites: servers(Proxy(sites))


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def notices():
    return []


@pytest.fixture(scope="session")
def idle_parsers():
    """Starting a parser process takes longer than most tests' crawls, so those of complete crawls are reused."""
    idle = []
    yield idle
    for parser in idle:
        parser.close()


@pytest.fixture
def crawl(archive, notices, monkeypatch, idle_parsers):
    # One parser is quicker. The tests of commands and clusters cover several.
    monkeypatch.setattr("webkeep.api.parser_count", lambda: 1)
    usual = list(sys.path), process._PROGRAM, process.MOST_MEMORY

    def run(*seeds, fresh=False, **options):
        chosen = Settings(**QUICK | options)
        crawling = Crawl(seeds, archive, chosen, fresh=fresh, on_notice=notices.append)
        # A test that has changed how parsers start needs a new one.
        is_unusual = (sys.path, process._PROGRAM, process.MOST_MEMORY) != usual
        if is_unusual or threading.current_thread() is not threading.main_thread():
            return crawling.run()
        parser = idle_parsers.pop() if idle_parsers else process.ParserProcess()
        with monkeypatch.context() as patch:
            patch.setattr("webkeep.api.ParserProcess", lambda _: parser)
            patch.setattr(parser, "close", lambda: None)
            patch.setattr(parser, "_turn", asyncio.Lock())  # Each crawl has a loop of its own.
            summary = crawling.run()
        if summary.is_complete:
            idle_parsers.append(parser)
        else:
            parser.close()
        return summary

    return run


@pytest.fixture
def without_walks(monkeypatch):
    """Speeds up a check by leaving out its walks and other screen sizes, which have tests of their own."""
    monkeypatch.setattr("webkeep.verify.errands.errands_beyond", lambda *_, **__: [])


@pytest.fixture
def problems(archive):
    """The latest crawl's URLs that are not done, each with its state and reason."""

    def read():
        with Archive(archive) as opened:
            history = History(opened.catalog)
            listed = history.problems(history.crawls()[-1], NOT_WHOLE)
            return {problem.url: (problem.state, problem.reason) for problem in listed}

    return read


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture(scope="session")
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "site.test", "www.site.test").configure_cert(context)
    return context


@pytest.fixture
def library(archive):
    """Starts the web server on the archive, and gives its address without a final slash. `stop` ends it."""
    running = []

    def start(address=archive, **options):
        opened = Archive(address, create=True)
        server = Server(opened, ServerSettings(**{"port": 0, **options}))
        thread = threading.Thread(target=server.run)
        thread.start()
        running.append((opened, server, thread))
        return f"http://127.0.0.1:{server.port}"

    def stop():
        while running:
            opened, server, thread = running.pop()
            server.stop()
            thread.join()
            opened.close()

    start.stop = stop
    yield start
    stop()


@pytest.fixture
def behind_nginx(library, servers, authority, tmp_path):
    return lambda **options: servers(LibraryBehindNginx(library, authority, tmp_path, **options))


@pytest.fixture(scope="module")
def chromium(request):
    """The headless shell is quicker. A module that needs all of a reader's browser sets `FULL_CHROMIUM`."""
    shell = [] if getattr(request.module, "FULL_CHROMIUM", False) else ["chromium-headless-shell"]
    path = next(filter(None, map(shutil.which, (*shell, "chromium", "google-chrome"))), None)
    require(path, "Chromium on PATH")
    flags = ["--disable-background-networking", "--ignore-certificate-errors"]
    flags.append("--host-resolver-rules=MAP *.test 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def tab(chromium):
    with chromium.new_context() as context:
        context.set_default_timeout(30_000)
        yield context.new_page()


@pytest.fixture
def hosted(archive, servers, tab, tmp_path):
    """Exports a mirror to the folder `sub` of a plain server. No error may come from the mirror's own script."""
    errors = []
    tab.on("pageerror", lambda error: errors.append(error.stack or ""))

    def export(**options):
        with Archive(archive) as opened:
            export_mirror(opened, tmp_path / "www/sub", MirrorSettings(**options))
        return servers(Static(tmp_path / "www"))

    yield export
    top_frames = {stack: stack.partition("    at ")[2].partition("\n")[0] for stack in errors}
    assert [stack for stack, frame in top_frames.items() if "/_webkeep/" in frame] == []


@pytest.fixture
def browse(crawl):
    """A crawl with the browser on."""
    require(installed_browsers(), "Chromium")
    return lambda *seeds, **options: crawl(
        *seeds, **{"browser": "auto", "check": False, "sitemaps": False, **options}
    )


@pytest.fixture(scope="module")
def screen():
    require(shutil.which("Xvfb"), "Xvfb")
    started = Screen()
    yield started
    started.stop()


@pytest.fixture
def window(chromium, screen, archive, servers):
    return lambda *options: servers(Window(chromium.browser_type, screen, archive, *options))


@pytest.fixture(scope="session")
def postgres():
    require(postgres_programs(), "PostgreSQL")
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def s3():
    server = S3()
    yield server
    server.stop()


@pytest.fixture
def cluster(postgres, s3, servers, tmp_path, monkeypatch):
    for name, value in {**s3.environment, "XDG_CACHE_HOME": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    return servers(Cluster(postgres.new_database(), tmp_path))
