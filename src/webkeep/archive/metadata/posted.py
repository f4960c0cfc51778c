"""Pages that answered a posted form. No plain request finds one, but the version that showed it does."""

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, of_url
from webkeep.archive.description import key_of
from webkeep.archive.metadata.listings import listed_part
from webkeep.db.schema import captures

_c = captures.c


def form_answer(archive: Archive, page: str, time: int) -> Capture | None:
    """What the page's version of that time showed, if that was the answer to a form."""
    url = page.partition("#")[0]
    if archive.latest_posted(url) is None:
        return None
    latest = of_url(f"urn:pageinfo:{page}").where(_c.time <= time).order_by(_c.time.desc()).limit(1)
    with archive.catalog.read() as connection:
        row = connection.execute(latest).first()
    about = listed_part(archive, Capture._make(row), url) if row else {}
    if isinstance(posted := about.get("posted"), int) and abs(posted) < 2**62:
        return archive.captured_at(url, posted)
    # Earlier recordings listed the digest alone.
    digest = about.get("digest")
    if not isinstance(digest, str) or with_digest(archive, url, digest, is_posted=False):
        return None
    return with_digest(archive, url, digest, is_posted=True)


def with_digest(archive: Archive, url: str, digest: str, is_posted: bool) -> Capture | None:
    method = _c.method != "GET" if is_posted else _c.method == "GET"
    query = ALL_CAPTURES.where(_c.key == key_of(url), _c.url == url, _c.digest == digest, method)
    with archive.catalog.read() as connection:
        row = connection.execute(query.order_by(_c.time.desc()).limit(1)).first()
    return Capture._make(row) if row else None
