import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.policy.harm import Cause, Guard
from webkeep.policy.masking import mask_fields

from support.site import links

SITE = "https://example.org"


@pytest.mark.parametrize(
    "path",
    """/logout /account/sign-out /users/sign_out /wp-login.php?action=logout /abmelden /posts/5/delete
    /deleteUser.php?id=3 /?add-to-cart=7 /cart/add/7 /unsubscribe?u=1 /doku.php?do=logout /x?_wpnonce=ab12
    /vote?id=4 /index.php?action=supprimer&id=2""".split(),  # noqa: SIM905
)
def test_links_that_act_are_held(path):
    assert Guard().of_link(SITE + path)
    assert not Guard([r"example\.org"]).of_link(SITE + path)


@pytest.mark.parametrize(
    "path",
    """/blog/how-to-delete-a-branch /docs/logout /sql/delete.html /icons/delete.png /?q=delete /wiki/Vote
    /cart /list?page_token=abc /news/remove /del-mar/ /?s=logout /people/like-minded/""".split(),  # noqa: SIM905
)
def test_pages_that_only_speak_of_acting_are_not(path):
    assert not Guard().of_link(SITE + path)


@pytest.mark.parametrize(
    ("path", "body", "goes_out"),
    [
        ("/graphql", '{"query":"query Posts{posts(text:\\"mutation \\"){id}}"}', True),
        ("/graphql", '[{"query":"{a}"},{"query":"mutation{b}"}]', False),
        ("/api/items", '{"offset":20,"limit":20}', True),
        ("/admin-ajax.php", "action=load_more&page=2", True),
        ("/admin-ajax.php", "action=poista&page=2", False),
        ("/api/items/delete", "page=2", False),
        ("/api/items", "page=2&comment=hello", False),
        ("/api/next", "", False),
    ],
)
def test_a_post_needs_evidence_that_it_reads(path, body, goes_out):
    assert (not Guard().of_request("POST", SITE + path, "*/*", "", body.encode(), Cause.ACTION)) == goes_out


@given(
    st.sampled_from(["PUT", "PATCH", "DELETE"]), st.binary(), st.sampled_from([Cause.LOADING, Cause.ACTION])
)
def test_no_pattern_lets_a_changing_method_out(method, body, cause):
    assert Guard([""], [""]).of_request(method, SITE + "/search", "*/*", "", body, cause)


@given(st.from_regex(r"[a-z\d]{1,20}", fullmatch=True))
def test_a_masked_body_is_the_same_whatever_the_password(password):
    for body in ("user=a&user%5Bpassword%5D={}&page=2", '{{"password": "{}", "token": "next"}}'):
        masked = mask_fields(body.format(password).encode())
        assert masked == body.format("[masked]").encode() == mask_fields(masked)


def test_the_http_tier_skips_and_reports_them_but_not_requisites(serve, crawl, problems):
    site = serve({"/": links("/logout", "/a") + "<img src=/picture?csrf=1>", "/a": "", "/picture": ""})
    crawl(site.url)
    assert sorted(site.paths) == ["/", "/a", "/picture?csrf=1"]
    assert problems() == {site.url + "logout": ("skipped", "it would log out")}
