"""A WACZ file that stands alone: what it carries, and its signature."""

import base64
import gzip
import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Collection, Library, SeedList, Selection
from webkeep.export import signatures
from webkeep.verify.job import latest_settings
from webkeep.warc import records

from support.client import ask
from support.commands import printed_by, refusal_of
from support.site import links, prose
from support.warcs import response

DAY = timedelta(days=1)
QUICK = {"browser": "never", "mobile": "never", "max_rate": 0, "depth": 3}


@pytest.fixture
def deposit(serve, archive, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    site = serve({"/": "<title>Town</title>" + links("a", "gone"), "/a": prose(1)})
    with Library(archive, create=True) as library:
        about = {"title": "Town", "curator": "The town archive", "rights": "CC0", "every": 86400}
        library.save(Collection(seed_lists=[SeedList([site.url], QUICK)], **about))
        library.crawl("town", title="Spring")
        library.review().sign_off("The town archive")
        library.export(tmp_path / "town.wacz", Selection(collection="town"), sign=True)
    return tmp_path / "town.wacz"


def altered(path, changes):
    with zipfile.ZipFile(path) as package:
        files = {name: package.read(name) for name in package.namelist()}
    files |= {name: change(files.get(name, b"")) for name, change in changes.items()}
    with zipfile.ZipFile(path, "w") as package:
        for name in (each for each in files if files[each] is not None):
            package.writestr(name, files[name])
    return path


def test_importing_restores_the_collection_and_its_crawl(deposit, archive, library, tmp_path):
    key = signatures.name_of(signatures.signing_key().public_key())
    assert f"signed by {key}" in printed_by("warc", "check", deposit)
    other = tmp_path / "other"
    assert f"signed by {key}" in printed_by("import", deposit, "-a", other)
    for _ in range(2):
        with Library(archive) as first, Library(other) as second:
            restored = second.collection("town")
            assert (restored.rights, restored.seed_lists) == ("CC0", first.collection("town").seed_lists)
            assert (restored.every, second.contents("town").home) == (None, first.contents("town").home)
            assert latest_settings(second.archive).depth is None  # Imported settings are never used to fetch.
            name = first.source_of("Spring")
            second.export(again := tmp_path / f"{other.name}.wacz", Selection(collection="town"))
        for command in (["log"], ["status", "--show", "dead"]):
            assert printed_by(*command, "-a", other) == printed_by(*command, "-a", archive)
        assert all(
            each in printed_by("status", "-a", other) for each in ("depth=3", "Signed off by The town")
        )
        assert "Not checked. Signed off" in ask(f"{library(other)}/crawls/{name}").text
        printed_by("import", again, "-a", other := other.with_name(other.name + "2"))


def test_a_deposit_has_no_secret_and_never_joins_what_is_published(serve, crawl, archive, tmp_path):
    site = serve({"/": prose(1)})
    crawl(site.url + "?token=hunter2hunter2", headers=["Authorization: Bearer hunter2hunter2"])
    with Library(archive) as library:
        library.label(None, collection=library.save(Collection(title="Town")).name)
        library.export(tmp_path / "a.wacz", Selection(collection="town"), with_private=True)
    with zipfile.ZipFile(tmp_path / "a.wacz") as package:
        assert not any(b"hunter2" in package.read(each) for each in package.namelist())
    with Library(tmp_path / "other", create=True) as other:
        other.publish(other.save(Collection(title="Town")).name)
        (report,) = other.import_files([tmp_path / "a.wacz"])
        assert (report.collection, other.publish("town-2")) == ("town-2", report.names)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"pages/pages.jsonl": lambda old: old.replace(b"Town", b"City")}, "pages/pages.jsonl was altered"),
        ({"archive/data.warc.gz": lambda old: old + old}, "archive/data.warc.gz was altered"),
        ({"indexes/index.idx": lambda _: None}, "indexes/index.idx was removed"),
        ({"archive/more.warc": lambda _: b""}, "archive/more.warc was added"),
        ({"datapackage-digest.json": lambda old: old[:-9]}, "is missing or damaged"),
        ({"datapackage.json": lambda old: old + b" "}, "datapackage.json was altered"),
        (
            {"datapackage-digest.json": lambda old: old.replace(b'"signature": "', b'"signature": "AAAA')},
            "signature is not valid",
        ),
    ],
)
def test_a_file_that_was_altered_is_named_and_refused(deposit, tmp_path, changes, complaint):
    assert complaint in refusal_of("warc", "check", altered(deposit, changes))
    for options, captures in (([], 0), (["--unverified"], 1)):
        said = refusal_of("import", deposit, "-a", tmp_path / "other", *options)
        assert (complaint in said, "unaltered" in said) == (True, False)
        assert printed_by("list", "/a", "-a", tmp_path / "other").count("/a\n") == captures


@pytest.mark.parametrize("listed", ["", "crc32:0a1b2c3d"])
def test_a_signature_does_not_vouch_for_a_file_whose_hash_cannot_be_checked(deposit, listed):
    with zipfile.ZipFile(deposit) as package:
        manifest = json.loads(package.read("datapackage.json"))
    manifest["resources"][0]["hash"] = listed
    digest = records.digest_of([text := json.dumps(manifest).encode()])
    signed = json.dumps({"signedData": signatures.signed_data(digest, signatures.signing_key())})
    altered(deposit, {"datapackage.json": lambda _: text, "datapackage-digest.json": lambda _: signed})
    said = refusal_of("warc", "check", deposit)
    assert ("index.cdx.gz is listed with no known kind of hash" in said, "signed by" in said) == (True, False)


def test_a_warc_that_ends_with_a_captured_package_is_not_taken_for_it(deposit, tmp_path):
    for name, changes in (("signed", {}), ("altered", {"pages/pages.jsonl": lambda _: b""})):
        captured = response(f"http://a.test/{name}.wacz", altered(deposit, changes).read_bytes())
        (tmp_path / "a.warc").write_bytes(captured)
        with Library(tmp_path / "other", create=True) as other:
            (report,) = other.import_files([tmp_path / "a.warc"])
        assert (report.captures, report.signer, report.problems, report.crawls) == (1, None, [], [])


def test_a_warc_is_compressed_only_if_its_name_says_so(deposit, archive, tmp_path):
    for name in ("a.warc", "a.warc.gz"):
        printed_by("export", "warc", tmp_path / name, "-a", archive)
    plain, unzipped = (
        (tmp_path / "a.warc").read_bytes(),
        gzip.decompress((tmp_path / "a.warc.gz").read_bytes()),
    )
    assert plain.startswith(b"WARC/1.1")
    assert plain.split(b"WARC/1.1\r\n")[2:] == unzipped.split(b"WARC/1.1\r\n")[2:] != []


def test_a_domain_s_signature_names_it_only_on_a_known_authority_s_word(authority, ca_file, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    root = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    certificate = (
        x509.CertificateBuilder(root.subject, x509.Name([]), key.public_key(), 1, now - DAY, now + DAY)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("signer.test")]), critical=True)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root.public_key()), critical=False)
        .sign(serialization.load_pem_private_key(authority.private_key_pem.bytes(), None), hashes.SHA256())
    )
    signed = {
        "hash": "sha256:00",
        "created": datetime.now(UTC).isoformat(),
        "signature": base64.b64encode(key.sign(b"sha256:00", ec.ECDSA(hashes.SHA256()))).decode(),
        "domain": "signer.test",
        "domainCert": certificate.public_bytes(serialization.Encoding.PEM).decode(),
    }
    assert "no known authority" in signatures.signer_of(signed, "sha256:00")
    monkeypatch.setattr("certifi.where", lambda: ca_file)
    assert signatures.signer_of(signed, "sha256:00").startswith("signer.test, whose certificate was valid")
    assert "no known authority" in signatures.signer_of(signed | {"domain": "other.test"}, "sha256:00")
    assert signatures.signer_of(signed | {"hash": "sha256:01"}, "sha256:01") is None


def test_whatever_a_manifest_says_of_its_crawls_breaks_no_import(deposit, tmp_path):
    with zipfile.ZipFile(altered(deposit, {"datapackage-digest.json": lambda _: None})) as package:
        manifest = json.loads(package.read("datapackage.json"))
    (crawl,) = manifest["webkeep"]["crawls"]
    for number, (name, odd) in enumerate(
        (name, odd) for name in crawl for odd in ([[1]], {"browser_path": "/bin/sh"})
    ):
        given = crawl | {"name": f"20200101000000-{number:04}", name: odd}
        changed = json.dumps(manifest | {"webkeep": {"collection": None, "crawls": [given]}}).encode()
        with Library(tmp_path / str(number), create=True) as other:
            (report,) = other.import_files(
                [altered(deposit, {"datapackage.json": lambda _, text=changed: text})]
            )
        assert report.captures
        assert report.problems or "browser_path" not in printed_by("status", "-a", tmp_path / str(number))


@given(
    st.dictionaries(st.sampled_from(["hash", "signature", "publicKey", "domainCert"]), st.text() | st.none())
)
def test_no_junk_is_taken_for_a_signature(signed):
    assert signatures.signer_of(signed, "") is None
