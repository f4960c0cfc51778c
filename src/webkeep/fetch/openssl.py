"""Configures libcurl's OpenSSL, where libcurl has no option."""

import ctypes
from contextlib import suppress
from functools import cache
from pathlib import Path

from pycurl import _pycurl


@cache
def configure_openssl() -> None:
    """Through pycurl's library, which leads to the copy that it uses. Windows finds no function that way."""
    with suppress(AttributeError, OSError):
        settings = bytes(Path(__file__).with_name("openssl.cnf"))
        ctypes.CDLL(_pycurl.__file__).CONF_modules_load_file(settings, None, ctypes.c_ulong(0))
