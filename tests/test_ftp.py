"""FTP and FTPS, against pyftpdlib."""

import threading

import pytest
from playwright.sync_api import expect
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from webkeep import Archive
from webkeep.extract.document import Document
from webkeep.extract.listing import entries_of

from support.archives import everything_in, records, webkeep
from support.reading import content
from support.site import links

FILES = {
    "README": b"Tide tables",
    "pub/a b#1%.bin": bytes(range(256)) * 9000,
    "pub/delete/\u00e9.txt": b"deep",
    "pub/empty": b"",
}


@pytest.fixture
def ftp(tmp_path, authority):
    for name, body in FILES.items():
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).write_bytes(body)
    running = []

    def start(is_secure=False):
        users = DummyAuthorizer()
        users.add_user("ann", "hunter2hunter2", str(tmp_path / "root"))
        users.add_anonymous(str(tmp_path / "root"))
        settings = {"authorizer": users, "auth_failed_timeout": 0.01}
        if is_secure:
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
                tmp_path / "key.pem"
            )
            settings |= {
                "certfile": str(tmp_path / "key.pem"),
                "tls_control_required": True,
                "tls_data_required": True,
            }
        server = FTPServer(
            ("127.0.0.1", 0),
            type("Handler", (TLS_FTPHandler if is_secure else FTPHandler,), settings),
            IOLoop(),
        )
        stop = threading.Event()

        def serve():
            while not stop.is_set():
                server.serve_forever(0.02, blocking=False, handle_exit=False)
            server.close_all()

        running.append((threading.Thread(target=serve), stop))
        running[-1][0].start()
        return f"127.0.0.1:{server.address[1]}"

    yield start
    for thread, stop in running:
        stop.set()
        thread.join()


def files_in(archive):
    return sorted(each.content for each in records(archive, "resource") if not each.url.endswith("/"))


@pytest.mark.parametrize(("scheme", "is_secure"), [("ftp", False), ("ftps", True), ("ftp", True)])
def test_a_tree_is_stored_as_resources(ftp, crawl, archive, problems, ca_file, scheme, is_secure):
    summary = crawl(f"{scheme}://ann:hunter2hunter2@{ftp(is_secure)}/", ca_file=ca_file)
    assert (summary.is_complete, problems()) == (True, {})
    assert files_in(archive) == sorted(FILES.values())
    assert b"hunter2" not in everything_in(archive)
    assert "README" in webkeep("search", "tide", "-a", archive).stdout


def test_a_recrawl_stores_no_file_twice_and_survives_reindexing(ftp, crawl, archive):
    root = f"ftp://{ftp()}/"
    crawl(root)
    assert crawl(root).report.changes["changed"] == 0
    assert files_in(archive).count(b"deep") == 1
    assert not Archive.reindex(archive).problems
    assert webkeep("show", root + "README", "-a", archive).stdout == "Tide tables"


def test_refusals_are_reported(ftp, crawl, problems):
    plain, secure, guarded = ftp(), ftp(is_secure=True), ftp()
    crawl(f"ftp://{plain}/absent", f"ftps://{plain}/", f"ftps://{secure}/", f"ftp://ann:wrong@{guarded}/")
    assert {url: reason for url, (_, reason) in problems().items()} == {
        f"ftp://{plain}/absent": "404 Not Found",
        f"ftps://{plain}/": "no secure connection",
        f"ftps://{secure}/": "untrusted certificate",
        f"ftp://{guarded}/": "401 Unauthorized",
    }


def test_a_page_leads_to_a_folder_and_replay_follows(ftp, serve, crawl, archive, library, tab):
    site = serve({"/": links(f"ftp://{ftp()}/pub")})
    crawl(site.url)
    assert files_in(archive) == sorted(body for name, body in FILES.items() if name != "README")
    tab.goto(f"{library()}/web/{site.url}")
    for name in ("link", "delete/", "\u00e9.txt"):
        content(tab).get_by_text(name, exact=True).click()
    expect(content(tab).locator("body")).to_have_text("deep")


def test_listings_of_other_servers():
    listing = b"""total 3\r
drwxr-xr-x+  2 0 0   4096 Jan  5  2001 ..\r
lrwxrwxrwx   1 ftp      7 Mar 12 09:30 new -> pub/9 9\r
-rw-r--r--   1 a  b    12 2020-01-02 10:11  odd 12 name\r
03-12-24  09:30AM       <DIR>          Old Files\r
03-12-2024  21:30            1,024 caf\xe9.txt\r
"""
    found = [
        (each.url.removeprefix("ftp://a.test/"), each.size)
        for each in entries_of(Document("ftp://a.test/", listing))
    ]
    assert found == [("new", 7), ("%20odd%2012%20name", 12), ("Old%20Files/", None), ("caf%E9.txt", 1024)]
