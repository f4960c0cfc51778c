"""A plain HTTP client that follows nothing and decodes nothing."""

from contextlib import closing
from http.client import HTTPConnection


def ask(url, method=None, body=None, *, over=None, **headers):
    """`over` is a socket to use in place of a new connection to the URL's host."""
    _, _, host, path = url.split("/", 3)
    with closing(HTTPConnection(host)) as connection:
        connection.sock = over
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), "/" + path, body, named)
        response = connection.getresponse()
        response.body = response.read()
    response.text = response.body.decode(errors="replace")
    return response
