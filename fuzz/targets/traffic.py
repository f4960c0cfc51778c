"""Addresses, heads, requests and messages."""

import gzip
import ssl
import zlib

import brotli
import trustme
from wsproto.frame_protocol import FrameProtocol

from webkeep import urls
from webkeep.archive import recoding
from webkeep.archive.description import Asked
from webkeep.archive.secrets import scrubbing
from webkeep.export import cdx
from webkeep.extract import coding
from webkeep.extract.response import find_references
from webkeep.fetch import ftp, intermediates, salvage
from webkeep.model import clock, conversations, devices
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers, attachment_name, sendable
from webkeep.policy import (
    arguments,
    commands,
    credentials,
    harm,
    linked_files,
    masking,
    patterns,
    posts,
    robots,
    variants,
    volatile,
)
from webkeep.policy.secrets import mask_request, mask_response
from webkeep.policy.session_ids import SessionId
from webkeep.proxy.websocket import Tap
from webkeep.replay import cookies, format_0001, sizes

from targets.base import URL, as_text, target
from targets.samples import BODIES, HEAD, PAGE, RESPONSE, URLS


@target(*(pack(PAGE) for pack in (gzip.compress, zlib.compress, brotli.compress, coding.zstd.compress)))
def _coding(data: bytes) -> None:
    for name in (b"gzip", b"deflate", b"br", b"zstd", b"gzip, br"):
        list(coding.decode_leniently([data[:9], data[9:]], Headers(b"\nContent-Encoding: " + name)))


@target(RESPONSE)
def _response(data: bytes) -> None:
    head, body = salvage.split_response(data) or (data, b"")
    headers = Headers(head)
    for status in (200, 302):
        find_references(Exchange(URL, 0, b"", head, status, body), headers, is_measured=True)
    sendable(headers.get("location"))
    mask_response(head)
    mask_request(head)


@target(*URLS)
def _urls(data: bytes) -> None:
    written = data.decode(errors="surrogateescape")
    for url in filter(None, [urls.normalize(written), urls.Resolver(URL, "shift_jis").resolve(written)]):
        urls.surt(url), urls.domain_of(url), urls.Resolver(url).resolve("a")
        url = url[:8192]  # A crawl judges none that is longer.
        patterns.covers("*a*b", url, patterns.Patterns().of(url))
        patterns.made_up(url), patterns.is_side_view(url)
        volatile.stable_url(volatile.same_spelling(url), [0])
        harm.Guard().of_link(url)
        harm.Guard(is_signed_in=True).of_link(url)
        SessionId("sid", "1").put_into(url)
        ftp._ways(url), ftp._type_of(url, b"")


@target(*BODIES)
def _masking(data: bytes) -> None:
    secrets = masking.Secrets(b"key")
    secrets.add_cookie("token", as_text(data))
    secrets.add_fields(data, is_signing_in=True)
    secrets.add_addresses_in(data)
    secrets.out_of_head(secrets.out_of_request(data))


@target(*BODIES)
def _request_body(data: bytes) -> None:
    for content_type in ("application/x-www-form-urlencoded", "multipart; boundary=b", "graphql"):
        volatile.stable_body(data, content_type, [0])
        posts.purpose_of(
            URL, Headers(f"POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n\r\n".encode()), data
        )


@target(
    b"User-agent: *\nDisallow: /a*b$\nCrawl-delay: 1.5\nRequest-rate: 1/5s\nVisit-time: 0100-0230\nSitemap: /s"
)
def _robots(data: bytes) -> None:
    rules = robots.Rules(URL, data, "webkeep")
    rules.allow(URL), rules.closed_for(0), round(rules.delay)


@target(b"2024-05-17T09:30:00.25Z", b"Fri, 17 May 2024 09:30:00 +0100", b"9999-12-31 23:59:59")
def _clock(data: bytes) -> None:
    clock.from_http_date(as_text(data)), clock.latest_moment_of(as_text(data))
    for moment in clock.period(as_text(data)) if data[:1].isdigit() else ():
        clock.iso(moment)


@target(*URLS, b"https://a.test/reset/a1b2c3d4e5f6a1b2c3d4e5/w_300/b@2x.jpg?code=123456&next=%2Fd%2F%3Fa%3D1")
def _arguments(data: bytes) -> None:
    if url := urls.normalize(as_text(data)[: urls.MAX_URL_LENGTH]):
        list(credentials.secrets_in_address(url, is_navigation=True)), list(masking.masked_forms(url, b"key"))
        commands.command_by_control(url, "1"), commands.for_any_id(url), linked_files.is_a_file(url)
        arguments.without_return_address(url, URL + "?a=1"), arguments.turns_the_page(url, URL)
        list(sizes._with_other_densities(url)), sizes.shape_of(url)
        [sizes._is_named_as_a_size(each) for each in sizes._numbers_in(url)]


@target(
    b"GET / HTTP/1.1\r\nAccept: image/a,*/*\r\nHX-Request: true\r\nX-Id: a1b2c3d4e5f6a\r\nOrigin: http://b\r\n"
    b"Authorization: Bearer a1b2c3d4e5f6a1b2\r\nUser-Agent: Mozilla/5.0 (Linux; Android 9) Chrome/120.0 Mobile\r\n\r\n"
)
def _request_head(data: bytes) -> None:
    headers, variant = Headers(data), Asked.of(data, b"", 0).variant
    for each in (variant, as_text(data)):  # An imported record may state any.
        variants.may_differ(URL, variants.IMAGE, each, 200, headers), variants.differing(each, None)
    variants.is_opaque(headers.get("x-id")), devices.client_hints(headers.get("user-agent"))
    scrubbing.learn_from_request(masking.Secrets(b"key"), URL, headers, b"")


@target(
    HEAD,
    b"HTTP/1.1 200 OK\r\nSet-Cookie: sid=a1b2c3d4e5f6a1b2; path=/; expires=1 Jan 1970; HttpOnly\r\n"
    b"Content-Disposition: attachment; filename*=utf-8''a%20b.pdf; filename=\"c\"\r\nContent-Encoding: br\r\n\r\n",
)
def _response_head(data: bytes) -> None:
    headers = Headers(data)
    cookies.public_cookies(headers), cookies.cookies_for_scripts(headers), attachment_name(headers)
    recoding.describing(data, headers, Headers(b""), 1)
    scrubbing.learn_cookies(masking.Secrets(b"key"), Exchange(URL, 0, b"", data, 200, b""))


@target(
    *BODIES,
    b'<meta name="token" content="a"><input name="pwd" value="b"><script>key = "a1b2c3d4e5f6a1"</script>',
)
def _scrubbing(data: bytes) -> None:
    secrets, head = masking.Secrets(b"key"), b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    exchange = Exchange(URL + "login", 0, b"GET /login HTTP/1.1\r\n\r\n", head, 200, data)
    scrubbing.learn_from(secrets, exchange)
    scrubbing.scrubbed(exchange, secrets)


@target(*BODIES)
def _body_key(data: bytes) -> None:
    for content_type in ("application/json", "application/x-www-form-urlencoded", "multipart/a; boundary=b"):
        Asked.sending("POST", data, content_type, 0), format_0001.forms_of("POST", data, content_type, [0])
        cdx.as_query(data, content_type)


def _frames(is_from_page: bool) -> bytes:
    writer = FrameProtocol(client=is_from_page, extensions=[])
    parts = [writer.send_data("a", fin=False), writer.ping(b"b"), writer.send_data("c"), writer.pong(b"d")]
    return b"".join([*parts, writer.send_data(b"e" * 130), writer.close(1000, "f")])


@target(_frames(True), _frames(False), b"\x81\x81\0\0\0\0a\x88\x80\0\0\0\0")
def _websocket(data: bytes) -> None:
    conversation = conversations.Conversation(URL)
    for start in (b"HTTP/1.1 101 A\r\n\r\n", b""):
        Tap(conversation, conversation.add).from_server(start + data)
    Tap(conversation, conversation.add, lambda _: True).from_page(data)
    conversations.as_json([conversation])


@target(b'42/a,1["get",{"event": "b"},"{\\"c\\":1}"]', b"CONNECT\npasscode:a\n\n Bearer a1b2c3d4e5f6a1")
def _message(data: bytes) -> None:
    posts.purpose_of(URL, Headers(b""), posts.as_a_body(data))
    conversation = conversations.Conversation(URL, messages=[conversations.Message(True, 0, data, True)])
    scrubbing.scrubbed_conversation(conversation, masking.Secrets(b"key"))


_ISSUED = trustme.CA().issue_cert("a.test").cert_chain_pems[0].bytes()


@target(_ISSUED, ssl.PEM_cert_to_DER_cert(_ISSUED.decode()))
def _certificate(data: bytes) -> None:
    for each in (read := intermediates._read(data)):
        intermediates._issuer_of(each, read[:1]), intermediates._is_an_intermediate(each)
        intermediates._addresses_of_issuer(each)
