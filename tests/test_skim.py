"""Skimming a page changes nothing in what is found in it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from webkeep import Document, Findings
from webkeep.extract import html

HOLDERS = [
    "script",
    "style",
    "title",
    "textarea",
    "iframe",
    "noframes",
    "xmp",
    "template",
    "noscript",
    "div",
    "p",
]
PIECES = [
    *(f"<{tag}>" for tag in HOLDERS),
    *(f"</{tag}>" for tag in HOLDERS),
    *(
        '<a href="/{n}">',
        '<a class="x" href="{n}#y" title="<p>">',
        '<a href="?{n}&amp;b">',
        "<a href=/{n}>",
        "</a>",
    ),
    *(
        '<a href="{{{{{n}}}}}">',
        '<ahref="/{n}">',
        '<a href="#{n}" href="/{n}">',
        '<A HREF="/{n}">',
        "<img src={n}>",
    ),
    *(
        '<span class="x">',
        '<span title="',
        "<b id='",
        "<i x=",
        '"',
        "'",
        ">",
        "<",
        "</",
        "=",
        " ",
        "text",
        "\n",
    ),
    *("<!--", "-->", "--!>", "<!-->", "<!x ", "<?", "<SCRIPT ", "</SCRIPT ", "<![CDATA[", "<plaintext>"),
    *('<script type="text/html">', '<base href="/{n}/">', '<div style="background:url({n})">'),
]


def found_in(markup):
    found = Findings()
    html.extract_html(Document("http://a.test/b/", markup.encode(), "text/html"), found)
    return (
        {kind: set(links) for kind, links in found.links.items()},
        found.title,
        found.has_scripts,
        found.menus,
    )


def without_skimming(markup):
    skim, html.skim = html.skim, lambda text: ([], text)
    try:
        return found_in(markup)
    finally:
        html.skim = skim


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_soup_of_tokens_gives_what_the_parser_alone_does(pieces):
    markup = "".join(piece.format(n=number) for number, piece in enumerate(pieces))
    assert found_in(markup) == without_skimming(markup)


def test_a_form_in_a_table_keeps_its_fields_and_their_text():
    menu = "<form action=/go><select name=a><option><b>one</b><option>two</select></form>"
    markup = f'<table style="color:red"><tr><td>{menu}<a href="/after">x</a></td></tr></table>'
    assert found_in(markup) == without_skimming(markup)
    assert found_in(markup)[-1] == ["http://a.test/go?a=one", "http://a.test/go?a=two"]
