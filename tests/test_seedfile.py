import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.crawl.inputs.seedfile import read_seed_file
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds") / "seeds.csv"

    def seeds(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return [seed for _, seed in read_seed_file(path)]

    return seeds


@pytest.mark.parametrize(
    "text",
    [
        "a.org\nb.org",
        'My sites\r\n\r\n# the first\r\n a.org  # old\r\n"b.org"\r\n',
        "URL\ra.org\rb.org\r",
        "1,a.org\n2,b.org\n",
        "a.org;The first\nb.org;The second\n;\n",
        "a.org,\nb.org,\n",
        "#1,a.org\n#N/A,b.org\n#c.org,3\n",
        "sep=;\nRank;Domain\n1;a.org\n2;b.org\n",
        "Top sites, May;;\n#;Site;Seed URL\n1;x.org;a.org\n2;y.org;b.org\n3;z.org;\n",
        'name,url\n"Two\nlines",a.org\nname,url\nB,b.org\n',
        "Name\tAdresse\nA\ta.org\nB\tb.org\n",
        "Rank,IDN_Domain,Domain\n1,x.org,a.org\n2,y.org,b.org\n",
        "```\n1,a.org\n2,b.org\n```\n",
        "a.org\tA note\nb.org\n",
        "1\ta.org\nb.org\n",
        "\ta.org\t# old\n\tb.org\n",
        'url,note\na.org,"Ends in a break\n"\nb.org,"Has\n#hashtags"\n',
        "name,url\nA\vsoft break,a.org\nB\u2028too,b.org\n",
    ],
)
def test_lists_and_tables_as_people_save_them(read, text):
    assert read(text) == ["a.org", "b.org"]


def test_a_comma_may_belong_to_a_url(read):
    listed = ["http://a.org/x,y", "http://a.org/?a=1,2,3"]
    assert read("\n".join(listed)) == listed
    assert read("url\n" + "\n".join([listed[0], "http://a.org/z,w"])) == [listed[0], "http://a.org/z,w"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no web address"),
        ("name,rank\nA,1\n", "holds no web address"),
        ("old_url,new_url\na.org,b.org\n", "'old_url' and 'new_url'"),
        ("a.org,b.org\nc.org,d.org\n", "several columns"),
        ("http://a.org/x,News\nhttp://b.org/y,Blog\n", "could be part of the URL"),
        ("PK\3\4\0\0", "not a text file"),
        ('name,url\nA,a.org\n"B,b.org\nC,c.org\n', "quotation mark on line 3 is not closed"),
        ('name,url\n"A,a.org\n"B",b.org\n', "quotation mark on line 2 is not closed"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_another_encoding_spoils_only_the_addresses_that_show_it(read):
    good, spoiled = read("name,url\nCafé,a.org\nB,b.org/straße\n", "cp1252")
    assert Seed.parse(good).url == "https://a.org/"
    with pytest.raises(UsageError, match="not valid UTF-8"):
        Seed.parse(spoiled)


def test_two_addresses_in_a_cell_are_not_joined(read):
    with pytest.raises(UsageError, match="line break"):
        Seed.parse(read('rank,url\n1,"a.org/x\nb.org"\n2,c.org')[0])


@given(
    seeds=st.lists(
        st.sampled_from(["a.org", "https://b.org/x,y;z", "bücher.de/a", "http://c.org/?q=1"]), min_size=1
    ),
    heading=st.sampled_from(["url", "URL", "Domain", "Website"]),
    column=st.integers(0, 2),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Sites to keep\n\n"]),
)
def test_any_spreadsheets_export_gives_its_column(
    read, seeds, heading, column, separator, ending, encoding, title
):
    table = io.StringIO()
    writer = csv.writer(table, delimiter=separator, lineterminator=ending)
    for others, cell in [(["Rank", "Note"], heading), *((["1", 'a, "b"; c'], seed) for seed in seeds)]:
        writer.writerow([*others[:column], cell, *others[column:]])
    assert read(title + table.getvalue(), encoding) == seeds
