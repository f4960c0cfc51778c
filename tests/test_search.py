"""The views that are derived from captures: text search, the table of pages, and changes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Archive, WebkeepError
from webkeep.archive.views.changes import compare
from webkeep.archive.views.pages import PageQuery, Pages
from webkeep.archive.views.search import TextIndex

from support.warcs import fill, response

TEXTS = {
    "en": "<title>Herons</title><p>Grey <b>her</b>ons wade.</p><p>Tides</p><script>hidden()</script>",
    "mention": "<title>Marsh</title>" + "<p>reeds and mud " * 50 + "<p>one heron, a grey one",
    "zh": "<p>北京大学的图书馆很大",
    "ja": "<p>東京都に住んでいます。ＡＢＣ",  # noqa: RUF001
    "ko": "<p>도서관에서 공부합니다",
    "th": "<p>ฉันชอบห้องสมุดมาก",
    "hi": "<p>यह किताब अच्छी है",
    "ar": "<p>كِتَاب جديد",
    "de": "<p>Café ÜBER Flüsse",
    "ru": "<p>БИБЛИОТЕКА",
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    archive = tmp_path_factory.mktemp("search") / "archive"
    pages = [response(f"http://a.test/{name}", text) for name, text in TEXTS.items()]
    fill(
        archive,
        *pages,
        response("http://b.test/error", "heron", status=404),
        response("http://www.b.test/b", "tides"),
    )
    with Archive(archive) as opened:
        texts = TextIndex(opened)
        texts.update()
        yield texts


@pytest.mark.parametrize(
    ("words", "pages"),
    [
        ("heron", "en mention"),
        ('"grey heron"', "en"),
        ("heron -mud", "en"),
        ("ree*", "mention"),
        ("hidden", ""),
        ("wadetides", ""),
        ("图书馆", "zh"),
        ("大学 北京", "zh"),
        ("京大图", ""),
        ("住", "ja"),
        ("東京 abc", "ja"),
        ("도서관", "ko"),
        ("ห้องสมุด", "th"),
        ("किताब", "hi"),
        ("كتاب", "ar"),
        ("cafe über", "de"),
        ("библиотека", "ru"),
    ],
)
def test_search(index, words, pages):
    assert [hit.url.rpartition("/")[2] for hit in index.search(words)] == pages.split()


def test_snippets_and_sites(index):
    assert index.search("图书馆")[0].snippet == ["北京大学的", "图书馆", "很大"]
    assert [hit.url for hit in index.search("tides", site="https://b.test/x")] == ["http://www.b.test/b"]
    with pytest.raises(WebkeepError, match="Shorten"):
        index.search("a " * 99)


@given(st.text(alphabet="ab \"'*-():^+{}\\\0,NOTEAR京", max_size=20))
def test_any_query_is_only_words(index, words):
    assert all(hit.url.startswith("http") for hit in index.search(words))


def test_views_follow_new_captures_and_a_reindex(archive):
    fill(
        archive,
        response("http://a.test/", "<title>Old</title>heron"),
        response("http://a.test/b", "<title>Ärger</title>"),
    )
    with Archive(archive) as opened:
        pages, texts = Pages(opened), TextIndex(opened)
        pages.update()
        texts.update()
        fill(archive, response("http://a.test/", "<title>New</title>heron egret", "2021-01-01"))
        for _ in range(2):
            pages.update()
            texts.update()
            assert [(row.title, row.captures) for row in pages.rows(PageQuery(), 9)] == [
                ("New", 2),
                ("Ärger", 1),
            ]
            assert [hit.title for hit in texts.search("heron")] == ["New"]
            Archive.reindex(archive)
        assert [row.title for row in pages.rows(PageQuery(contains={"title": "äR"}), 9)] == ["Ärger"]


def test_changes_are_marked_by_the_word():
    same = [f"line {n}" for n in range(20)]
    ((*_, changed),) = compare([*same, "ten grey herons"], [*same, "two grey herons"])
    assert changed == [("removed", "ten"), ("added", "two"), ("same", " grey herons")]


@given(*[st.lists(st.sampled_from(["a", "b c", "b d", "e"]), max_size=5)] * 2)
def test_a_change_is_shown_if_and_only_if_there_is_one(old, new):
    pieces = [piece for place in compare(old, new) for passage in place for piece in passage]
    assert any(piece.change != "same" for piece in pieces) == (old != new)
