"""Loads libcurl. Its OpenSSL is configured once, at that moment, so pycurl is imported through this alone."""

import os
from pathlib import Path

_is_ours = "OPENSSL_CONF" not in os.environ
os.environ.setdefault("OPENSSL_CONF", str(Path(__file__).with_name("openssl.cnf")))
try:
    import pycurl as pycurl  # noqa: TID251
finally:
    if _is_ours:
        del os.environ["OPENSSL_CONF"]
