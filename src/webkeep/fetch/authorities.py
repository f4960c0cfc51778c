"""The certificate authorities that are trusted, as files for libcurl."""

import os
import re
import ssl
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import certifi

from webkeep.model.errors import UsageError

_CERTIFICATE = re.compile(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END [A-Z ]+-----")


class Authorities:
    """Mozilla's, the system's, those that SSL_CERT_FILE and SSL_CERT_DIR name, and the user's own."""

    def __init__(self, ca_file: Path | None, folder: Path) -> None:
        self._ca_file = ca_file
        self._folder = folder
        self._files: dict[bytes, Path] = {}

    @cached_property
    def pem(self) -> bytes:
        system = ssl.get_default_verify_paths()
        files = [self._ca_file, certifi.where(), system.openssl_cafile, system.cafile]
        for folder in filter(
            None, {system.openssl_capath, *os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)}
        ):
            files += Path(folder).glob("*.[0-9]")
        found: dict[bytes, None] = {}
        for file in filter(None, files):
            with suppress(OSError):
                found |= dict.fromkeys(_CERTIFICATE.findall(Path(file).read_bytes()))
        return b"\n".join([*found, b""])

    def file_with(self, intermediates: bytes = b"") -> Path:
        if intermediates not in self._files:
            path = self._folder / f"authorities-{blake2b(intermediates, digest_size=8).hexdigest()}.pem"
            if not path.exists():  # Another client may be reading it.
                path.write_bytes(self.pem + intermediates)
            self._files[intermediates] = path
        return self._files[intermediates]


def check_ca_file(ca_file: Path) -> None:
    try:
        ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        why = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"Cannot use --ca-file {ca_file}: {why}. Give a file in PEM format.") from None
