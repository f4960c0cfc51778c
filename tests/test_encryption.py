import os
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webkeep import Archive, encryption
from webkeep.verify.records import check_records

from support.archives import held, webkeep
from support.client import ask
from support.site import Raw, Reply, links
from support.waiting import until
from support.warcs import response

KEY = bytes(32)
SIZES = (
    st.integers(0, 200)
    | st.integers(encryption.BLOCK - 120, encryption.BLOCK)
    | st.integers(0, 3 * encryption.BLOCK)
)


@pytest.fixture(autouse=True)
def passphrase(monkeypatch, tmp_path):
    monkeypatch.setenv("WEBKEEP_PASSPHRASE", "correct horse")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))


def raw_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def assert_sealed(archive):
    assert b"quokka" not in raw_bytes(archive).lower()
    assert all(path.read_bytes().startswith(encryption.MAGIC) for path in archive.rglob("*.gz"))
    assert not any(path.read_bytes().startswith(b"SQLite") for path in archive.rglob("*.sqlite"))


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(["append", "append", "cut", "tear"]), SIZES), max_size=8))
def test_a_sealed_file_reads_as_a_plain_one_would(tmp_path_factory, steps):
    path, expected, pick = tmp_path_factory.mktemp("sealed") / "file", b"", Random(0)
    encryption.open_file(path, "xb", KEY).close()
    for step, size in steps:
        if step == "tear":
            os.truncate(path, max(path.stat().st_size - size, 24))
            expected = expected[: encryption.size_of_file(path, KEY)]
            continue
        with encryption.open_file(path, "r+b", KEY) as file:
            if step == "cut":
                expected = expected[: max(len(expected) - size, 0)]
                file.truncate(len(expected))
            else:
                file.seek(0, os.SEEK_END)
                expected += (added := pick.randbytes(size))
                file.write(added)
    with encryption.open_file(path, "rb", KEY) as file:
        assert file.read() == expected
        for place in (pick.randrange(len(expected) + 1) for _ in range(5)):
            file.seek(place)
            assert file.read(999) == expected[place : place + 999]


def test_no_changed_byte_goes_unnoticed(tmp_path):
    path, content = tmp_path / "file", Random(0).randbytes(2 * encryption.BLOCK)
    with encryption.open_file(path, "xb", KEY) as file:
        file.write(content)
    good = path.read_bytes()
    for place in (*range(60), *range(encryption.BLOCK - 20, encryption.BLOCK + 40), len(good) - 1):
        path.write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        with encryption.open_file(path, "rb", KEY) as file, pytest.raises(encryption.AlteredError):
            file.read()


def test_every_command_works_and_no_file_gives_a_word_away(serve, archive, tmp_path, library):
    large, spooled = b"quokka " * 1_000_000, []

    def download():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (2 * len(large)) + large
        until(lambda: len(raw_bytes(archive / "tmp")) >= 2_000_000)
        spooled.append(raw_bytes(archive / "tmp"))
        yield large

    start = "<title>Quokka</title>quokkatext " + links("/quokka.bin", "/quokka-gone")
    site = serve({"/": start, "/quokka.bin": Raw(stream=download()), "/quokka-gone": Reply("Gone")})
    (tmp_path / "in.warc").write_bytes(response("http://quokka.test/", "imported") * 2)
    for command, said in (
        (["init", "--encrypt"], "encrypted"),
        (["crawl", site.url, "--browser", "never"], "Finished"),
        (["import", tmp_path / "in.warc"], ""),
        (["purge", "quokka-gone", "--yes"], "Purged"),
        (["quota", "10%"], "storing pauses"),
        (["reindex"], "Indexed"),
        (["search", "quokkatext"], site.url),
        (["show", "http://quokka.test/"], "imported"),
        (["stats"], "on disk"),
        (["verify"], "The copy works"),
        (["export", "mirror", tmp_path / "mirror"], "Wrote"),
        (["export", "warc", tmp_path / "out/warcs/a.warc.gz"], "Wrote"),
    ):
        (tmp_path / "out/warcs").mkdir(parents=True, exist_ok=True)
        done = webkeep(*command, "-a", archive)
        assert (done.returncode, said in done.stdout) == (0, True), done.stdout + done.stderr
        assert ("The archive is encrypted, but" in done.stderr) == (command[0] == "export")
    assert b"quokkatext" in ask(f"{library()}/web/2099id_/{site.url}").body
    assert b"quokka" not in spooled[0]
    assert_sealed(archive)
    assert (tmp_path / "mirror/quokka.bin").read_bytes() == 2 * large
    assert held(tmp_path / "out", site) == {"/", "/quokka.bin"}


def test_an_existing_archive_is_encrypted_and_its_passphrase_changed(crawl, serve, archive, monkeypatch):
    site = serve({"/": "<title>Quokka</title>quokkatext"})
    crawl(site.url)
    webkeep("search", "quokkatext", "-a", archive)
    assert webkeep("encrypt", "-a", archive).returncode == 0
    assert_sealed(archive)
    monkeypatch.setenv("WEBKEEP_NEW_PASSPHRASE", "battery staple")
    assert webkeep("encrypt", "--change-passphrase", "-a", archive).returncode == 0
    assert "wrong passphrase" in webkeep("list", "-a", archive).stderr
    monkeypatch.delenv("WEBKEEP_PASSPHRASE")
    assert "WEBKEEP_PASSPHRASE" in webkeep("list", "-a", archive, input="").stderr
    monkeypatch.setenv("WEBKEEP_PASSPHRASE", "battery staple")
    assert site.url in webkeep("status", "-a", archive).stdout
    assert "quokkatext" in webkeep("show", site.url, "-a", archive).stdout

    for path in (next((archive / "warcs").iterdir()), archive / "catalog.sqlite"):
        altered = bytearray(path.read_bytes())
        altered[200] ^= 1
        path.write_bytes(altered)
        done = webkeep("verify", "-a", archive)
        assert done.returncode == 1
        assert "damaged" in (done.stdout + done.stderr).lower()


def test_a_killed_writers_whole_records_are_recovered(crawl, serve, archive):
    site = serve({"/": "<title>Quokka</title>" + links("/b"), "/b": Reply(os.urandom(200_000), "image/png")})
    webkeep("init", "--encrypt", "-a", archive)
    crawl(site.url, sitemaps=False)
    (path,) = (archive / "warcs").iterdir()
    os.truncate(path, path.stat().st_size - 90_000)
    with Archive(archive) as opened:
        with opened.catalog.write() as connection:
            connection.exec_driver_sql("DELETE FROM captures")
            connection.exec_driver_sql("UPDATE warc_files SET length = 0")
        assert opened.recover().problems == []
        assert (opened.find(site.url).title, opened.find(site.url + "b")) == ("Quokka", None)
        assert check_records(opened).problems == []
