"""Makes and checks a WACZ file's signature, by Webrecorder's WACZ Signing and Verification 0.1.0."""

import base64
import hashlib
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import certifi
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.x509 import verification
from platformdirs import user_config_path

from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.version import VERSION

Key = ec.EllipticCurvePrivateKey
_ECDSA = ec.ECDSA(hashes.SHA256())


def usual_key_file() -> Path:
    return user_config_path("webkeep") / "signing-key.pem"


def signing_key(named: Path | None = None) -> Key:
    """If none is named it is the user's own, which is made on first use."""
    path = named or usual_key_file()
    try:
        if not (named or path.exists()):
            _make_key(path)
        passphrase = os.environ.get("WEBKEEP_KEY_PASSPHRASE", "").encode()
        pem = path.read_bytes()
        key = serialization.load_pem_private_key(pem, passphrase if b"ENCRYPTED" in pem else None)
    except OSError as error:
        raise UsageError(f"Cannot use the key {path}: {error.strerror}. Check the name.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise UsageError(
            f"{path} is not a private key in PEM format, or WEBKEEP_KEY_PASSPHRASE is not its passphrase."
        ) from None
    if not isinstance(key, Key):
        raise UsageError(
            f"{path} is not an ECDSA key. Make one with: openssl ecparam -name secp384r1 -genkey"
        )
    return key


def signed_data(digest: str, key: Key) -> dict[str, str]:
    """The signature is two plain numbers, as a browser's WebCrypto reads it."""
    numbers = utils.decode_dss_signature(key.sign(digest.encode(), _ECDSA))
    signature = b"".join(each.to_bytes(_width(key.curve)) for each in numbers)
    return {
        "hash": digest,
        "created": clock.iso(clock.now())[:19] + "Z",
        "software": f"webkeep {VERSION}",
        "version": "0.1.0",
        "signature": base64.b64encode(signature).decode(),
        "publicKey": base64.b64encode(_as_der(key.public_key())).decode(),
    }


def signer_of(signed: Mapping[str, Any], digest: str) -> str | None:
    """In words. None if the signature does not hold for that digest."""
    errors = (InvalidSignature, UnsupportedAlgorithm, ValueError, TypeError, LookupError, AttributeError)
    with suppress(*errors):
        chain = (
            x509.load_pem_x509_certificates(signed["domainCert"].encode()) if "domainCert" in signed else []
        )
        key = (
            chain[0].public_key()
            if chain
            else serialization.load_der_public_key(base64.b64decode(signed["publicKey"]))
        )
        if isinstance(key, ec.EllipticCurvePublicKey) and signed["hash"] == digest:
            signature, width = base64.b64decode(signed["signature"]), _width(key.curve)
            if len(signature) == 2 * width:
                signature = utils.encode_dss_signature(
                    *map(int.from_bytes, (signature[:width], signature[width:]))
                )
            key.verify(signature, digest.encode(), _ECDSA)
            return _by_a_domain(signed, chain, key) if chain else name_of(key)
    return None


def name_of(key: ec.EllipticCurvePublicKey) -> str:
    return f"the key sha256:{hashlib.sha256(_as_der(key)).hexdigest()}"


def _by_a_domain(
    signed: Mapping[str, Any], chain: list[x509.Certificate], key: ec.EllipticCurvePublicKey
) -> str:
    created = datetime.fromisoformat(signed["created"])
    with warnings.catch_warnings(action="ignore"):  # A few old authorities have a serial number of zero.
        store = verification.Store(x509.load_pem_x509_certificates(Path(certifi.where()).read_bytes()))
    policy = verification.PolicyBuilder().store(store).time(created)
    try:
        policy.build_server_verifier(x509.DNSName(signed["domain"])).verify(chain[0], chain[1:])
    except verification.VerificationError:
        return f"{name_of(key)}, which claims to be from {signed['domain']} (no known authority confirms it)"
    valid = f"whose certificate was valid on {created:%Y-%m-%d}"
    return f"{signed['domain']}, {valid}. Its time stamp was not checked"


def _make_key(path: Path) -> None:
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(ec.generate_private_key(ec.SECP384R1()).private_bytes(*formats))  # ReplayWeb.page's curve.


def _as_der(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def _width(curve: ec.EllipticCurve) -> int:
    return -(-curve.key_size // 8)
