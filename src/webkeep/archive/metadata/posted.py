"""Pages that answered a posted form. No plain request finds one, but the version that showed it does."""

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, by_any_method, of_url
from webkeep.archive.metadata.listings import listed_part
from webkeep.db.schema import captures

_c = captures.c


def form_answer(archive: Archive, page: str, time: int) -> Capture | None:
    """What the page's version of that time showed, if that was the answer to a form."""
    url = page.partition("#")[0]
    if archive.latest_posted(url) is None:
        return None
    listing = archive.first(of_url(f"urn:pageinfo:{page}").where(_c.time <= time).order_by(_c.time.desc()))
    about = listed_part(archive, listing, url) if listing else {}
    if isinstance(posted := about.get("posted"), int) and abs(posted) < 2**62:
        return archive.captured_at(url, posted)
    # Earlier recordings listed the digest alone.
    digest = about.get("digest")
    if not isinstance(digest, str) or with_digest(archive, url, digest, is_posted=False):
        return None
    return with_digest(archive, url, digest, is_posted=True)


def with_digest(archive: Archive, url: str, digest: str, is_posted: bool) -> Capture | None:
    method = _c.method != "GET" if is_posted else _c.method == "GET"
    return archive.first(by_any_method(url).where(_c.digest == digest, method).order_by(_c.time.desc()))
