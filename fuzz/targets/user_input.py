"""What a user types, or saves in a file."""

import json
from contextlib import suppress
from urllib.parse import parse_qs

from webkeep.crawl.inputs.flowfile import read_flow
from webkeep.crawl.inputs.seedfile import read_seed_file
from webkeep.model import units
from webkeep.model.address import Address
from webkeep.model.collection import Collection, checked_settings
from webkeep.model.cookie_file import read_cookie_file
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.policy.block_lists import BlockList
from webkeep.policy.filters import Filters
from webkeep.replay.cdx import CdxQuery
from webkeep.restrictions.aclj import read_aclj, write_aclj
from webkeep.web import forms, wording
from webkeep.web.stamps import Stamp

from targets.base import URL, as_file, as_text, target
from targets.samples import URLS


@target(b"-*.gif +a.*[name]/*[a-z,\\]]*[param]")
def _filters(data: bytes) -> None:
    Filters([as_text(data)]).verdict(URL)


@target(b"1.5 MiB/s", b"1h 30.5m", b"12")
def _units(data: bytes) -> None:
    for parse in (units.parse_size, units.parse_duration, units.parse_count):
        with suppress(UsageError):
            parse(as_text(data))


@target(*URLS, b"u:p@a.test:443/b")
def _seed(data: bytes) -> None:
    Seed.parse(data.decode(errors="surrogateescape"))


@target(b"postgresql+psycopg://u:p%40@h:1/d?password=x&a=b", b"a/b")
def _address(data: bytes) -> None:
    repr(Address.of(as_text(data)))


@target(b"url=a.test/*&from=2024&limit=-5&fl=url,mime&filter=!~status:2.{2}&collapse=urlkey:10&page=1")
def _cdx(data: bytes) -> None:
    CdxQuery(parse_qs(as_text(data)), is_wayback=False)


@target(
    b'Top sites\nRank;"Seed URL"\n1;a.test/b\n',
    b"# c\na.test/b?c,d # e\nhttp://b.test/\n",
    b"1,a.test\n2,b.test",
)
def _seed_file(data: bytes) -> None:
    read_seed_file(as_file(data))


@target(b"# Netscape\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t1700000000.5\ta\tb c\n")
def _cookie_file(data: bytes) -> None:
    read_cookie_file(as_file(data))


@target(
    b'{"steps":[{"type":"click","selectors":[["aria/a"]],"frame":[0]},{"type":"setViewport","width":1,"height":2}]}',
    b'{"url":"http://a","tests":[{"commands":[{"command":"open","target":"/"},{"command":"pause","target":"5"}]}]}',
)
def _flow_file(data: bytes) -> None:
    read_flow(as_file(data))


@target(
    b'# c\ntest,a)/b - {"access": "block", "before": "2024", "reason": "c"}\n*, - {"access": "allow", "user": "d"}',
    b'test,a)/ - {"webkeep": [{"target": "a.test/b?c", "match": "prefix", "since": "2020", "ends": "2100"}]}',
)
def _aclj(data: bytes) -> None:
    written, notes = write_aclj(read_aclj(as_text(data))[0], {})
    (written + "".join(notes)).encode()


@target(b'! a b\n0.0.0.0 a.test b.test # c\n::1 d.test\n||e.test^$script,third-party\n/f\\d+/\n"g.test";')
def _block_list(data: bytes) -> None:
    BlockList([as_file(data)]).blocks(URL + "a.png", URL, "")


@target(
    b'{"title": "a", "name": "b", "every": 1.5, "seed_lists": [{"urls": ["a.test"], "settings": {"depth": 1,'
    b'"max_size": 2, "scope": "host", "delay": 0.5, "exclude": ["a(b)*"], "user_agent": "c", "insecure": true}}]}'
)
def _collection(data: bytes) -> None:
    try:
        given = json.loads(data)
    except (ValueError, RecursionError):
        return
    collection = Collection.from_json(given)
    collection.suggested_name(), collection.for_warcinfo()
    for each in collection.seed_lists:
        forms.described(each.settings)


@target(b"scope=host&depth=2&exclude=a(b)*+c&max_time=1h&max_size=2GB&max_rate=1,5&delay=2s&insecure=on")
def _settings_form(data: bytes) -> None:
    settings = forms.settings_from({name: each[0] for name, each in parse_qs(as_text(data)).items()})
    checked_settings(settings), forms.described(settings)


@target(b"It failed. Pass --max-rate 5, or add --exclude 'a b'. See what is there with 'webkeep list'.")
def _wording(data: bytes) -> None:
    """A message may quote an address or a server's words."""
    wording.in_library_words(as_text(data))


@target(b"202405170930001234561234")
def _stamp(data: bytes) -> None:
    stamp = Stamp.parse(as_text(data))
    str(stamp), stamp.period
