"""A certificate authority of the user's own, with which other programs can trust the recording proxy."""

import datetime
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
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID

from webkeep import urls
from webkeep.model.errors import WebkeepError

_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "webkeep recording proxy")])
_MAY_SIGN = x509.KeyUsage(True, False, False, False, False, True, True, False, False)


class Authority:
    """`scratch` is a private folder: the ssl module reads certificates from files alone."""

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
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key = key
        self.context_for = lru_cache(1000)(self._context_for)

    def _context_for(self, hostname: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        name = (
            x509.IPAddress(ip_address(hostname)) if urls.is_ip_address(hostname) else x509.DNSName(hostname)
        )
        certificate = (
            _builder(x509.Name([]), key, days=90)
            .add_extension(x509.SubjectAlternativeName([name]), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False
            )
            .sign(self._key, hashes.SHA256())
        )
        context, both = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._scratch / "host.pem"
        both.write_bytes(_as_pem(key, certificate))
        context.load_cert_chain(both)
        both.unlink()
        return context


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _builder(_NAME, key, days=3650)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_MAY_SIGN, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return _as_pem(key, certificate)


def _builder(subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    return x509.CertificateBuilder(
        _NAME, subject, key.public_key(), x509.random_serial_number(), now - day, now + days * day
    )


def _as_pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate.public_bytes(
        Encoding.PEM
    )
