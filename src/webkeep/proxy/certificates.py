"""The certificates that the proxy shows in place of a site's. The fetcher checks the real ones."""

import base64
import datetime
import hashlib
import os
import ssl
import tempfile
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

import platformdirs
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID

from webkeep import urls
from webkeep.model.errors import WebkeepError

_Key = ec.EllipticCurvePrivateKey
_ISSUER = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "webkeep recording proxy")])
_MAY_SIGN = x509.KeyUsage(True, False, False, False, False, True, True, False, False)


class PinnedCertificate:
    """A throwaway one for every host, for a browser that we start and tell to trust its key."""

    def __init__(self) -> None:
        key = _new_key()
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.key_digest = base64.b64encode(hashlib.sha256(public).digest()).decode()
        self._context = _context_of(_issue(key, key, days=360))

    def context_for(self, hostname: str) -> ssl.SSLContext:
        return self._context


class Authority:
    """The user's own, which other programs can trust. `scratch` is a private folder, for hosts' keys."""

    def __init__(self, scratch: Path) -> None:
        folder = platformdirs.user_config_path("webkeep")
        self.certificate_file, private = folder / "authority.pem", folder / "authority-key.pem"
        self._scratch = scratch
        try:
            if not private.exists():
                folder.mkdir(parents=True, exist_ok=True)
                descriptor, draft = tempfile.mkstemp(dir=folder)  # Readable by its owner alone.
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_new_authority())
                Path(draft).replace(private)
            key = load_pem_private_key(private.read_bytes(), None)
            self.certificate_file.write_bytes(
                x509.load_pem_x509_certificate(private.read_bytes()).public_bytes(Encoding.PEM)
            )
        except (OSError, ValueError) as error:
            raise WebkeepError(f"Cannot use {private}: {error}. Delete it to have a new one made.") from None
        assert isinstance(key, _Key)
        self._key = key
        self.context_for = lru_cache(1000)(self._context_for)

    def _context_for(self, hostname: str) -> ssl.SSLContext:
        name = (
            x509.IPAddress(ip_address(hostname)) if urls.is_ip_address(hostname) else x509.DNSName(hostname)
        )
        extensions = (
            x509.SubjectAlternativeName([name]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        return _context_of(_issue(_new_key(), self._key, *extensions, days=90), self._scratch)


def _new_key() -> _Key:
    return ec.generate_private_key(ec.SECP256R1())


def _new_authority() -> bytes:
    key = _new_key()
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    return _issue(key, key, x509.BasicConstraints(ca=True, path_length=0), _MAY_SIGN, identifier, days=3650)


def _issue(key: _Key, signer: _Key, *extensions: x509.ExtensionType, days: int) -> bytes:
    """The key and its certificate, as PEM. A host's has no subject, so its other name is critical."""
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    subject = _ISSUER if key is signer else x509.Name([])
    builder = x509.CertificateBuilder(
        _ISSUER, subject, key.public_key(), x509.random_serial_number(), now - day, now + days * day
    )
    for each in extensions:
        is_critical = isinstance(each, x509.BasicConstraints | x509.KeyUsage | x509.SubjectAlternativeName)
        builder = builder.add_extension(each, is_critical)
    certificate = builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate


def _context_of(pem: bytes, scratch: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:  # The ssl module reads keys from files alone.
        file = Path(folder, "key.pem")
        file.write_bytes(pem)
        context.load_cert_chain(file)
    return context
