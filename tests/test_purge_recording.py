"""A purge beside a recording, and the open files that Windows would not replace or delete."""

import asyncio
import os
from contextlib import closing, suppress
from pathlib import Path

import pytest

from webkeep import Archive, WebkeepError
from webkeep.archive.secrets import encrypting
from webkeep.archive.storage import swap
from webkeep.archive.storage.store import Directory
from webkeep.model import clock
from webkeep.model.exchange import Exchange
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge
from webkeep.record.privacy import Privacy
from webkeep.record.viewing import Viewing
from webkeep.record.write_queue import WriteQueue
from webkeep.record.writer import RecordingWriter
from webkeep.verify.records import check_records

from support.archives import everything_in, held
from support.recorder import visits_in
from support.warcs import fill, response

SITE = "http://site.test/"


def exchange(path, body=b"<p>Text", sent=b""):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n" % (b"image/png" if "." in path else b"text/html")
    return Exchange(SITE + path, clock.now(), b"GET / HTTP/1.1\r\n%s\r\n" % sent, head, 200, body)


@pytest.fixture
def as_on_windows(monkeypatch, archive):
    """Fails if a file of the archive is renamed, replaced or deleted while this process has it open."""
    if not Path("/proc/self/fd").is_dir():
        pytest.skip("needs /proc")
    faults = []

    def watched(real):
        def call(*paths, **options):
            for link in Path("/proc/self/fd").iterdir():
                with suppress(OSError):
                    name = link.readlink()
                    if (
                        name in map(Path, paths)
                        and name.is_relative_to(archive)
                        and name.parent.name != "locks"
                    ):
                        faults.append(name)
            return real(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    yield
    assert faults == []


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_no_open_file_is_replaced_by_encrypting_purging_or_masking(archive, as_on_windows, is_encrypted):
    fill(archive, response(SITE + "old"))
    if is_encrypted:
        encrypting.encrypt(archive, "a passphrase")
    token = b"f3a9c1d27b6e48d0a5c4e7b19d82f6aa"
    with Archive(archive, passphrase="a passphrase") as opened:
        with closing(RecordingWriter(opened, Privacy(opened.folder), print)) as keeper:
            for name in ("a", "b"):
                keeper.keep_exchanges([exchange(name, os.urandom(70_000))])
            assert len(list(opened.folder.warcs.iterdir())) == 2
            purge(opened, Criteria(pages=[SITE + "a"]))
            keeper.keep_exchanges([exchange("c", b"<p>" + token)])
            keeper.keep_exchanges([exchange("d", sent=b"Authorization: Bearer %s\r\n" % token)])
        assert [each.url.removeprefix(SITE) for each in opened.captures()] == ["b", "c", "d", "old"]
        assert token not in b"".join(opened.payload(opened.find(SITE + "c")))
        assert check_records(opened).problems == []


def test_a_file_that_a_reader_holds_is_deleted_by_the_next_command(archive, monkeypatch):
    def refuse(*_):
        raise PermissionError

    fill(archive, response(SITE + "quokka"))
    with monkeypatch.context() as patch, Archive(archive) as opened:
        patch.setattr(Directory, "delete", refuse)
        patch.setattr(swap, "_PAUSE", 0)
        with pytest.raises(WebkeepError, match="has it open"):
            purge(opened, Criteria(patterns=["quokka"]))
    Archive(archive).close()
    assert b"quokka" not in everything_in(archive)


@pytest.mark.parametrize("has_settled", [True, False])
def test_a_page_purged_while_its_tab_is_open_stays_away_until_it_is_visited_again(archive, has_settled):
    async def browse(opened, keeper):
        write_queue, fetched = WriteQueue(keeper, print), []

        async def fetch(url, _):
            fetched.append(url)

        def load(viewing, *paths):
            write_queue.watch(viewing)
            for path in paths:
                viewing.add_part(SITE + path)
                write_queue.add(exchange(path))
            return viewing

        write_queue.fetch = fetch
        tab = load(Viewing(SITE + "quokka", title="Quokka", text="Quokkas"), "quokka", "logo.png")
        other = load(Viewing(SITE + "other"), "other", "logo.png", "quokka.png")
        await write_queue._settle(other)
        if has_settled:
            await write_queue._settle(tab)
        purge(opened, Criteria(patterns=["quokka"]))
        load(tab, "late-quokka.png")
        load(Viewing(SITE + "next", came_from=tab.url), "next")
        await write_queue.close()
        assert (fetched, write_queue.left_out) == ([], {})

    with (
        Archive(archive, create=True) as opened,
        closing(RecordingWriter(opened, Privacy(opened.folder), print)) as keeper,
    ):
        asyncio.run(browse(opened, keeper))
        assert held(archive) == {SITE + "other", SITE + "logo.png", SITE + "next"}
        assert [(each.url, each.came_from) for each in visits_in(archive)] == [
            (SITE + "other", None),
            (SITE + "next", None),
        ]
        again = Viewing(SITE + "quokka")
        keeper.keep_exchanges([exchange("quokka")])
        keeper.keep_visit(again, [again.url])
        assert [each.time for each in visits_in(archive) if each.url == again.url] == [again.time]
