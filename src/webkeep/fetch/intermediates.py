"""Completes the chain of a server that leaves out its intermediate certificates, as browsers do."""

import warnings
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from webkeep import urls

_LONGEST_CHAIN, _MOST_ADDRESSES = 4, 2
_UNUSABLE = (
    ValueError,
    TypeError,
    InvalidSignature,
    UnsupportedAlgorithm,
    x509.ExtensionNotFound,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


async def missing_from(sent: bytes, trusted: bytes, download: Callable[[str], Awaitable[bytes]]) -> bytes:
    """All in PEM. Empty unless they lead, signature by signature, to an authority that is trusted already.

    libcurl takes them among the authorities, so no other may pass. It then checks the whole chain itself.
    """
    known, roots, chain = _read(sent), _read(trusted), list[x509.Certificate]()
    for certificate in (walked := known[:1]):
        if _issuer_of(certificate, roots):
            return b"".join(each.public_bytes(Encoding.PEM) for each in chain)
        issuer = _issuer_of(certificate, known)
        for address in [] if issuer else _addresses_of_issuer(certificate):
            issuer = issuer or _issuer_of(certificate, _read(await download(address)))
        if issuer and _is_an_intermediate(issuer) and len(chain) < _LONGEST_CHAIN:
            walked.append(issuer)
            chain.append(issuer)
    return b""


def _read(content: bytes) -> list[x509.Certificate]:
    with warnings.catch_warnings(action="ignore"):  # Some old roots break rules that came later.
        found = []
        for block in content.split(b"-----BEGIN")[1:]:
            with suppress(*_UNUSABLE):
                found.append(x509.load_pem_x509_certificate(b"-----BEGIN" + block))
        with suppress(*_UNUSABLE):
            return found or [x509.load_der_x509_certificate(content)]
        with suppress(*_UNUSABLE):
            return pkcs7.load_der_pkcs7_certificates(content)
    return []


def _issuer_of(certificate: x509.Certificate, others: Iterable[x509.Certificate]) -> x509.Certificate | None:
    for other in others:
        with suppress(*_UNUSABLE):
            certificate.verify_directly_issued_by(other)
            return other
    return None


def _addresses_of_issuer(certificate: x509.Certificate) -> list[str]:
    with suppress(*_UNUSABLE):
        listed = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
        issuers = (each for each in listed if each.access_method == x509.OID_CA_ISSUERS)
        addresses = (urls.normalize(str(each.access_location.value)) for each in issuers)
        return [url for url in addresses if url and url.startswith("http:")][:_MOST_ADDRESSES]
    return []


def _is_an_intermediate(certificate: x509.Certificate) -> bool:
    """OpenSSL would take one that names itself as its issuer, in any spelling, for a root."""
    with suppress(*_UNUSABLE):
        names = {
            "".join(each.rfc4514_string().casefold().split())
            for each in (certificate.subject, certificate.issuer)
        }
        return (
            len(names) == 2 and certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
        )
    return False
