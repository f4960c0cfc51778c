"""Servers whose TLS is sloppy in ways that browsers bear with, and in ways that they do not."""

import asyncio
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import tlslite
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from webkeep import Archive
from webkeep.fetch.intermediates import missing_from

from support.archives import held, webkeep
from support.site import Raw, Reply

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER


class Issued:
    def __init__(self, name, issuer=None, is_authority=True, issuer_at=None, key=None):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
        issuer = issuer or self
        dates = (now - timedelta(days=1), now + timedelta(days=1))
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), x509.random_serial_number(), *dates
        )
        extensions = [
            x509.BasicConstraints(is_authority, None),
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]),
        ]
        if issuer_at:
            address = x509.AccessDescription(x509.OID_CA_ISSUERS, x509.UniformResourceIdentifier(issuer_at))
            extensions.append(x509.AuthorityInformationAccess([address]))
        for each in extensions:
            builder = builder.add_extension(each, critical=False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.pem = self.certificate.public_bytes(PEM)
        self.key_pem = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def saved(self, folder):
        (path := folder / f"{self.certificate.serial_number}.pem").write_bytes(self.pem + self.key_pem)
        return path

    def context(self, folder):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.saved(folder))
        return context


ROOT = Issued("root")


@pytest.mark.parametrize("is_genuine", [True, False])
def test_missing_intermediates_are_fetched_once_and_must_lead_to_a_trusted_root(
    serve, crawl, archive, tmp_path, is_genuine
):
    store = serve({})
    upper = Issued("upper", ROOT if is_genuine else Issued("root"))
    lower = Issued("lower", upper, issuer_at=store.url + "upper")
    store.routes.update({"/upper": Reply(upper.pem), "/lower": Reply(lower.certificate.public_bytes(DER))})
    leaf = Issued("leaf", lower, is_authority=False, issuer_at=store.url + "lower")
    site = serve({"/": "<img src=a.png>", "/a.png": "A"}, tls=leaf.context(tmp_path))
    crawl(site.url, ca_file=ROOT.saved(tmp_path))
    assert held(archive, site) == ({"/", "/a.png"} if is_genuine else set())
    assert store.paths == ["/lower", "/upper"]


@pytest.mark.parametrize("forged", ["signs itself", "is no authority", "names itself in another spelling"])
def test_a_certificate_that_could_pass_for_a_root_is_never_added(forged):
    genuine = Issued("site", ROOT, is_authority=forged != "is no authority")
    middle = {
        "signs itself": Issued("middle"),
        "is no authority": Issued("middle", genuine),
        "names itself in another spelling": Issued("SITE", genuine),
    }[forged]
    leaf = Issued("leaf", middle, is_authority=False, issuer_at="http://store.test/")

    async def download(_url):
        return middle.pem

    assert asyncio.run(missing_from(leaf.pem + genuine.pem, ROOT.pem, download)) == b""


@pytest.mark.parametrize(("length", "truncated"), [(b"", None), (b"Content-Length: 99\r\n", "disconnect")])
def test_a_bare_close_ends_only_a_body_of_no_stated_length(
    serve, tls, ca_file, crawl, archive, length, truncated
):
    head = b"HTTP/1.0 %d OK\r\nContent-Type: text/html\r\n%s\r\n"
    site = serve({"/": Raw(head % (200, length), b"Bylaws"), "*": Raw(head % (404, b""), b"No")}, tls=tls)
    crawl(site.url, ca_file=ca_file, retries=0)
    with Archive(archive) as opened:
        assert (opened.find(site.url).size, opened.find(site.url).truncated) == (6, truncated)


def test_a_server_that_lacks_secure_renegotiation_is_archived(archive, tmp_path, monkeypatch):
    leaf = Issued("leaf", ROOT, is_authority=False, key=rsa.generate_private_key(65537, 2048))
    chain = tlslite.X509CertChain([tlslite.X509().parse(leaf.pem.decode())])
    settings = tlslite.HandshakeSettings()
    settings.maxVersion, settings.versions = (3, 3), [(3, 3)]
    create = tlslite.messages.ServerHello.create

    def without_rfc_5746(hello, *arguments, extensions=None, **options):
        older = [
            each
            for each in extensions or ()
            if each.extType != tlslite.constants.ExtensionType.renegotiation_info
        ]
        return create(hello, *arguments, extensions=older, **options)

    def answer():
        with suppress(OSError):
            while True:
                connection = tlslite.TLSConnection(listener.accept()[0])
                with suppress(tlslite.errors.BaseTLSException):
                    key = tlslite.parsePEMKey(leaf.key_pem.decode(), private=True)
                    connection.handshakeServer(certChain=chain, privateKey=key, settings=settings)
                    connection.read()
                    connection.write(b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nOld")
                    connection.close()

    monkeypatch.setattr(tlslite.messages.ServerHello, "create", without_rfc_5746)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        port = listener.getsockname()[1]
        strict = ssl.create_default_context(cadata=ROOT.pem.decode())
        strict.options &= ~0x4  # SSL_OP_LEGACY_SERVER_CONNECT
        with pytest.raises(ssl.SSLError, match="LEGACY_RENEGOTIATION"):
            strict.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1")
        options = ["--ca-file", ROOT.saved(tmp_path), "--browser", "never", "--mobile", "never"]
        done = webkeep("crawl", f"https://127.0.0.1:{port}/", "-a", archive, *options)
    assert f"https://127.0.0.1:{port}/" in held(archive), done.stdout + done.stderr
