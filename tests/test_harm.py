"""What is held back as harmful, and what only sounds so."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.crawl.parsing.harmful_links import harmful_links
from webkeep.extract.document import Document
from webkeep.model.controls import Action, Intent, Trigger, TriggerKind
from webkeep.model.headers import Headers
from webkeep.policy.harm import Guard
from webkeep.policy.intent import intent_of
from webkeep.policy.masking import mask_fields

from support.site import links

SITE = "https://example.org"
MEMBER = Guard(is_signed_in=True)
SCROLLING = Trigger(TriggerKind.SCROLLING, Intent.READS)


def is_held(path, label, is_signed_in=False, more=""):
    page = Document(
        SITE + "/", f'<p><a href="{path}" {more}>{label}</a>'.encode(), "text/html; charset=utf-8"
    )
    return bool(Guard(is_signed_in=is_signed_in).of_link(SITE + path) or harmful_links(page, is_signed_in))


def after(label, verb="click", is_choice=False, names="", container=""):
    intent = intent_of(verb, label, is_choice, names, container)
    return Trigger(TriggerKind.ACTION, intent, Action("", "key", verb, label=label, intent=intent))


def goes_out(path, body, trigger, guard=None, method="POST", **headers):
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    head = Headers(f"{method} / HTTP/1.1\r\n{lines}\r\n".encode())
    return not (guard or Guard()).of_request(method, SITE + path, head, body.encode(), trigger)


@pytest.mark.parametrize(
    "path",
    """/logout /account/sign-out /users/sign_out /wp-login.php?action=logout /abmelden /posts/5/delete
    /deleteUser.php?id=3 /?add-to-cart=7 /cart/add/7 /unsubscribe?u=1 /doku.php?do=logout /x?_wpnonce=ab12
    /vote?id=4 /index.php?action=supprimer&id=2 /admin/pages/3/edit/ /documents/edit/1/ /profile/edit
    /doku.php?id=start&do=edit /post.php?post=4&action=edit /admin/post-new.php /admin/bird/3/change/
    /admin/pages/add/home/3/ /editpost.php?do=editPost&p=4 /posts/5/unpublish /friends/accept/5
    /index.php?title=A&action=rollback /flag/flag/bookmark/5?token=ab /notifications/mark-all-read?u=1""".split(),  # noqa: SIM905
)
def test_a_member_s_links_that_may_act_are_held(path):
    assert MEMBER.of_link(SITE + path)
    assert not Guard([r"example\.org"], is_signed_in=True).of_link(SITE + path)


@pytest.mark.parametrize(
    "path",
    """/blog/how-to-delete-a-branch /docs/logout /sql/delete.html /icons/delete.png /?q=delete /wiki/Vote
    /cart /list?page_token=abc /news/remove /del-mar/ /?s=logout /people/like-minded/ /editions/3 /docs/edit
    /admin/edit.php?post_type=page /new /editorial/5 /climate-change/7 /new-york/3 /services/editing/ /compose/install/""".split(),  # noqa: SIM905
)
def test_pages_that_only_speak_of_acting_are_not(path):
    assert not MEMBER.of_link(SITE + path)
    assert not is_held(path, "Read on")


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("/2019/05/follow-up/", "Follow up"),
        ("/2020/07/cancel-culture/", "Cancel culture"),
        ("/2020/11/03/vote-early/", "Vote early"),
        ("/2018/02/sign-off/", "The last post"),
        ("/elections/2024/vote", "Vote"),
        ("/vote?lang=es", "Vote"),
        ("/roll_call.cfm?congress=117&vote=00012", "Vote 12"),
        ("/api/v2/users/delete?lang=en", "Delete"),
        ("/api/v2/users/logout?lang=en", "Logout"),
        ("/docs/16/sql-delete.html", "DELETE"),
        ("/collection/1234/del-sarto", "Del Sarto"),
        ("/trash?ward=3", "Trash"),
        ("/songs/41", "Like"),
        ("/posts/41", "Remove paint from wood"),
        ("/calendar?event=vote", "Election day"),
        ("/subscribe", "Subscribe"),
        ("/wiki/Heron?action=edit", "Edit"),
    ],
)
def test_a_visitor_is_given_content_whatever_it_is_called(path, label):
    assert not is_held(path, label)


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("/logout", "Log out"),
        ("/abmelden", "<b>Abmelden</b>"),
        ("/posts/5/delete", "Delete"),
        ("/posts/5/delete", "<i class=bin></i>"),
        ("/posts/2017/delete", "Delete"),
        ("/posts/5/like", "Like (12)"),
        ("/vote.php?id=4", "Vote up"),
        ("/x/17", "Delete this comment"),
        ("/x?id=17", "<img src=a.png alt=Remove>"),
        ("/cart/add/7", "Add to cart"),
        ("/list/7/unsubscribe?token=9f2c", "here"),
        ("/x?action=delete&id=4", "here"),
        ("/x?delete=4", "here"),
        ("/?add-to-cart=7", "here"),
        ("/x?_wpnonce=ab12", "here"),
    ],
)
def test_a_visitor_follows_no_plain_command(path, label):
    assert is_held(path, label)


def test_a_member_opens_no_form_that_its_link_names():
    assert is_held("/wiki/Heron/edit", "Edit", True)
    assert is_held("/x?p=3", "Edit this page", True)
    assert is_held("/posts/new", "New post", True)
    assert is_held("/editor/my-post", "Edit Article", True)
    assert is_held("/notifications/mark-all-read", "Mark all as read", True)
    assert is_held("/posts/hello/like", "\u2665 12", True)
    assert is_held("/bye/", "Sign out of your account on this device", True)
    assert not is_held("/posts/9", "Del Toro wins", True)
    assert not is_held("/posts/7", "New birds this spring", True)
    assert not is_held("/posts/8", "Edit distance explained", True)


@pytest.mark.parametrize(
    "control",
    [
        *map(
            after, ["Load more", "More", "Next", "Next page", "Older posts", "Show 12 more replies", "\u203a"]
        ),
        *map(after, ["Mehr laden", "Weitere Beiträge anzeigen", "Voir plus", "もっと見る", "Page 3"]),
        after("Reviews", names="tab"),
        after("Reviews", container="nav nav-tabs"),
        after("3", container="pagination"),
        after("button", names="slider-next"),
        after("Waders", container="filters"),
        after("category", "choose", is_choice=True),
        after("q", "type"),
        SCROLLING,
    ],
)
def test_a_control_that_reads_may_post_unless_the_request_says_otherwise(control):
    for path, body in (
        ("/fn", "[3]"),
        ("/api/book/list", '{"sort":"like","email":""}'),
        ("/api/store/products", "page=2"),
        ("/api/search", '{"text":"tern"}'),
        ("/livewire/update", '{"calls":[{"method":"loadMore"}]}'),
        ("/graphql", '{"query":"query Me{me{a{b} subscription{plan}}}"}'),
        ("/ajax.php", "action=td_posts&page=2"),
        ("/api/items", '{"offset":20}'),
    ):
        assert goes_out(path, body, control)
    assert goes_out("/store/new", "[3]", control, Referer=SITE + "/store/new?x=1")
    for path, body in (
        ("/graphql", '[{"query":"{a}"},{"query":"mutation{b}"}]'),
        ("/admin-ajax.php", "action=poista&page=2"),
        ("/api/items/delete", "page=2"),
        ("/polls/3/votes", '{"option":1}'),
        ("/ajax.php", "action=save_search"),
        ("/api/lessons/4/complete", ""),
        ("/api/items", "page=2&comment=hello"),
        ("/api/step", '{"page":2,"answer":1}'),
    ):
        assert not goes_out(path, body, control)
    assert not goes_out("/collect", "depth=50", control, Sec_Fetch_Mode="no-cors")


@pytest.mark.parametrize(
    "control",
    [
        *map(
            after, ["Yes, this helped", "I will come", "Option B", "Like", "\u2665 12", "Show your support"]
        ),
        *map(after, ["Tell me more", "See you there", "button", "4"]),
        after("Like", container="tabs"),
        after("\u2665", container="tabs"),
        after("Thanks", container="tabs-content"),
        after("Once a month", is_choice=True),
        after("Thanks", container="tab-content"),
        after("status", "choose", is_choice=True),
        after("Buy milk", is_choice=True),
        after("Products", "hover"),
    ],
)
def test_a_field_s_name_is_no_proof_that_a_post_reads(control):
    for body in ('{"page":"/x","ok":true}', '{"year":2024}', "page=3&n=4", "offset=1&limit=1", "[3]", ""):
        assert not goes_out("/api/x", body, control)
    assert goes_out("/graphql", '{"query":"query Posts{posts(text:\\"mutation \\"){id}}"}', control)


def test_a_menu_or_a_number_may_post_what_says_that_it_reads():
    assert goes_out("/ajax.php", "action=get_towns&id=4", after("region", "choose", is_choice=True))
    assert goes_out("/rows", '{"page":4}', after("4"))
    assert not goes_out("/rows", '{"page":4,"n":4}', after("4"))


@pytest.mark.parametrize("trigger", [Trigger(), SCROLLING])
def test_a_member_s_page_posts_by_itself_only_with_proof(trigger):
    for path, body in (("/sessions/ping/3/", "x=1"), ("/posts/5/view", ""), ("/api/x", '{"page":1}')):
        assert goes_out(path, body, trigger)
        assert not goes_out(path, body, trigger, MEMBER)
    assert goes_out("/graphql", '{"query":"{me{name}}"}', trigger, MEMBER)
    assert goes_out("/api/search", '{"q":"tern"}', trigger, MEMBER)


def test_a_script_s_get_is_judged_with_its_control():
    assert not goes_out("/posts/5/like", "", after("\u2665"), method="GET")
    assert not goes_out("/posts/hello/like", "", after("\u2665"), method="GET")
    assert not goes_out("/api/feedback?page=kb&helpful=1", "", after("Yes"), method="GET")
    assert not goes_out("/rate.php?id=4&rating=5", "", after("5"), method="GET")
    assert goes_out("/2020/07/cancel-culture/?_rsc=1", "", after("Cancel culture"), method="GET")
    assert not goes_out("/pages/3/edit/", "", Trigger(), MEMBER, method="GET")


@given(
    st.sampled_from(["PUT", "PATCH", "DELETE"]),
    st.text(),
    st.sampled_from([Trigger(), SCROLLING, after("Next")]),
)
def test_no_pattern_lets_a_changing_method_out(method, body, trigger):
    assert not goes_out("/search", body, trigger, Guard([""], [""]), method)


@given(st.from_regex(r"[a-z\d]{1,20}", fullmatch=True))
def test_a_masked_body_is_the_same_whatever_the_password(password):
    for body in ("user=a&user%5Bpassword%5D={}&page=2", '{{"password": "{}", "token": "next"}}'):
        masked = mask_fields(body.format(password).encode())
        assert masked == body.format("[masked]").encode() == mask_fields(masked)


def test_the_http_tier_skips_and_reports_them_but_not_requisites(serve, crawl, problems):
    page = "<base href=/my/><a href=logout>Log out</a><img src=/picture?csrf=1>"
    site = serve({"/": page + links("/2019/05/follow-up/"), "/picture": "", "*": ""})
    crawl(site.url)
    assert sorted(site.paths) == ["/", "/2019/05/follow-up/", "/picture?csrf=1"]
    assert problems() == {site.url + "my/logout": ("skipped", "it would log out")}
