"""What a page is told over a WebSocket is kept and replayed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from wsproto.frame_protocol import FrameProtocol

from webkeep import Archive
from webkeep.archive.secrets.scrubbing import scrubbed_conversation
from webkeep.model.controls import Intent, Trigger, TriggerKind
from webkeep.model.conversations import Conversation, Message, as_json
from webkeep.model.headers import Headers
from webkeep.policy.harm import Guard
from webkeep.policy.masking import Secrets
from webkeep.policy.posts import as_a_body
from webkeep.proxy.websocket import Tap
from webkeep.verify.job import verify

from support.archives import everything_in
from support.reading import content
from support.site import scripted
from support.sockets import SocketServer

PAGE = """
let calls = 0;
const asked = {}, socket = Object.assign(new WebSocket('URL'), { binaryType: 'arraybuffer' });
const call = (method, params) => socket.send(JSON.stringify({ id: (asked[++calls] = method, calls), method, params }));
socket.onopen = () => socket.send(new Uint8Array([255, innerWidth % 256]));
socket.addEventListener('message', ({ data }) => {
  const reply = data.byteLength ? { text: new Uint8Array(data).join() } : JSON.parse(data);
  $('p').append(`${asked[reply.id] ?? ''} ${reply.text};`);
});
for (const tab of document.querySelectorAll('[role=tab]')) tab.onclick = () => call('tides', { port: tab.textContent });
$('b').onclick = () => call('berth', { number: 4 });
addEventListener('pagehide', () => call('leave', {}))"""
BODY = "<p></p><button role=tab>Hull</button><button role=tab>Whitby</button><b>Berth</b>"


def harbour(said):
    if not isinstance(said, str):
        return [b"\x00\xfe"] if said else [json.dumps({"text": "hello"})]
    call = json.loads(said)
    return [json.dumps({"id": call["id"], "text": call["params"].get("port")})]


def test_messages_are_replayed_by_what_the_page_sends_and_none_that_may_do_harm_is_sent(
    serve, servers, browse, archive, problems, library, tab
):
    server = servers(SocketServer(harbour))
    site = serve({"/": scripted(PAGE.replace("URL", server.url), BODY)})
    browse(site.url)
    assert {json.loads(each)["method"] for each in server.heard if isinstance(each, str)} == {"tides"}
    assert problems() == {server.url + "#SEND": ("skipped", "a POST with no sign that it only reads")}
    server.stop()
    tab.set_viewport_size({"width": 901, "height": 700})
    tab.goto(f"{library()}/web/{site.url}")
    said = "hello; 0,254;"
    for port in ("Whitby", "Hull", "Whitby"):
        expect(content(tab).locator("p")).to_have_text(said)
        content(tab).get_by_role("tab", name=port).click()
        said += f"tides {port};"
    expect(content(tab).locator("p")).to_have_text(said)
    (page,) = verify(archive, [site.url]).broken_pages
    assert list(page.causes.values()) == ["it was held back, though it may only load content"]


def test_a_recording_keeps_a_conversation_without_its_secrets(serve, servers, window, archive):
    token = "k3J9x7Qp2Lm8Zr5Tv1Wb6Yc4"
    server = servers(
        SocketServer(lambda said: [json.dumps({"tide": "high", "token": token})] if said else [])
    )
    source = f"const s=new WebSocket('{server.url}');s.onopen=()=>s.send(JSON.stringify({{password:'otter'+'pool'}}));"
    site = serve({"/": scripted(source + "s.onmessage=({data})=>document.title=JSON.parse(data).tide")})
    recorder = window()
    recorder.tab.goto(site.url)
    recorder.wait_for(lambda: recorder.tab.title() == "high")
    recorder.stop()
    with Archive(archive) as opened:
        (conversation,) = json.loads(opened.made_of("websockets", site.url))
    assert [(each["type"], "high" in each["data"]) for each in conversation["messages"]] == [
        ("send", False),
        ("receive", True),
    ]
    assert not any(secret.encode() in everything_in(archive / "warcs") for secret in (token, "otterpool"))


@given(st.lists(st.text() | st.binary(), max_size=6), st.integers(1, 9))
def test_messages_are_read_whole_however_their_bytes_arrive(messages, piece):
    conversation, page, server = Conversation(""), FrameProtocol(True, []), FrameProtocol(False, [])
    tap = Tap(conversation, conversation.add, lambda message: message.is_text)
    sent = b"".join(page.send_data(each[:1], fin=False) + page.send_data(each[1:]) for each in messages)
    for start in range(0, len(sent), piece):
        server.receive_bytes(tap.from_page(sent[start : start + piece]))
    texts = [each for each in messages if isinstance(each, str)]
    assert [frame.payload for frame in server.received_frames()] == texts
    assert [each.data.decode() for each in conversation.messages] == texts


@pytest.mark.parametrize(
    ("message", "is_held_back"),
    [
        ('42["deletePost",{"id":3}]', True),
        ('42/shop,7["vote",3]', True),
        (json.dumps({"command": "message", "data": json.dumps({"action": "delete"})}), True),
        ('["4","9","lv:a","event",{"type":"click","event":"save"}]', True),
        ("delete:5", True),
        ('42["older",{"page":2}]', False),
        ('["4","9","lv:a","event",{"type":"click","event":"more"}]', False),
    ],
)
def test_a_command_is_found_in_any_envelope(message, is_held_back):
    scrolling = Trigger(TriggerKind.SCROLLING, Intent.READS)
    hazard = Guard().of_request(
        "POST", "http://a.test/live", Headers(b""), as_a_body(message.encode()), scrolling
    )
    assert bool(hazard) == is_held_back


@pytest.mark.parametrize(
    "form",
    [
        '{"type":"connection_init","payload":{"Authorization":"Bearer %s"}}',
        '40{"token":"%s"}',
        "CONNECT\npasscode:%s\n\n",
    ],
)
def test_what_signs_a_socket_in_is_masked(form):
    secret = "k3J9x7Qp2Lm8Zr5Tv1Wb6Yc4"
    conversation = Conversation(
        "http://a.test/live", messages=[Message(True, 0, (form % secret).encode(), True)]
    )
    assert secret.encode() not in as_json([scrubbed_conversation(conversation, Secrets(b"key", set()))])
