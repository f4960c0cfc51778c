"""Limits of libcurl and SQLite that webkeep works around."""

import os
import sqlite3
from contextlib import closing

import pytest

from webkeep import Archive, WebkeepError
from webkeep.db import driver
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge

from support.archives import everything_in, held
from support.site import Raw, by_extension, links


@pytest.fixture
def many_open_files():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    taken = [os.open(os.devnull, os.O_RDONLY) for _ in range(1024)]
    yield
    for descriptor in taken:
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_sockets_with_high_numbers_work(serve, many_open_files, crawl, archive):
    junk = Raw(b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\nOld")
    site = serve({"/": links("old.cgi"), "/old.cgi": junk})
    crawl(site.url)
    with Archive(archive) as opened:
        assert b"".join(opened.payload(opened.find(site.url + "old.cgi"))) == b"Old"


def test_an_old_sqlite_is_not_used(serve, crawl, archive, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.delattr(sqlite3, "connect")
    site = serve({"/": "Home"})
    assert crawl(site.url).is_complete
    assert held(archive, site) == {"/"}


def test_a_purge_that_a_reader_holds_up_says_so_and_is_finished_later(serve, crawl, archive, monkeypatch):
    crawl(serve({"/": "Home"}).url)
    site = serve({"*": by_extension})
    crawl(site.url + "secret.html")
    monkeypatch.setattr(driver, "_LOCK_PATIENCE", 0)
    with closing(sqlite3.connect(archive / "catalog.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM captures").fetchall()
        with Archive(archive) as opened, pytest.raises(WebkeepError, match="Another program is reading"):
            purge(opened, Criteria(patterns=["secret"]))
        reader.execute("COMMIT")
        Archive(archive).close()
        assert b"secret.html" not in everything_in(archive)
