"""A capture's lasting address, and the ways to cite it."""

from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep import urls
from webkeep.model import clock
from webkeep.replay.matcher import Wanted
from webkeep.web.context import Call, named_url, route
from webkeep.web.render import page

_IN_BIBTEX = {
    **{ord(each): "\\" + each for each in "{}&%$#_"},
    ord("\\"): r"\textbackslash{}",
    ord("~"): r"\textasciitilde{}",
    ord("^"): r"\textasciicircum{}",
}


def _cite(call: Call) -> Response:
    seed, time = named_url(call.query.get("url", "")), clock.period(call.query.get("at", ""))[0]
    call.archive.refuse_if_blocked(Wanted(seed.url, (time, time)))
    if (capture := call.archive.captured_at(seed.url, time)) is None:
        raise HTTPException(404, "The archive has no capture of that address and time.")
    url, mode = capture.url + (seed.route or ""), "" if capture.method == "GET" else "fa_"
    library = call.services.addresses.for_replay(call.place).url
    address = f"{library}/web/{clock.exact_stamp(capture.time)}{mode}/{url}"
    rendered = call.archive.find(f"urn:text:{url}", clock.exact_stamp(capture.time)) if seed.route else None
    title = (rendered or capture).title or url
    collection = call.services.curation.collection_of(capture.source)
    when = f"{capture.date:%Y-%m-%d %H:%M:%S} UTC"
    kept = [collection.title, collection.curator] if collection else []
    entry = {
        "title": title.translate(_IN_BIBTEX),
        "url": quote(address, safe="/:?#[]@!$&'()*+,;=%~"),
        "year": str(capture.date.year),
        "note": ". ".join(filter(None, [f"Captured on {when}", *kept])).translate(_IN_BIBTEX),
    }
    fields = ",\n".join(f"  {name} = {{{text}}}" for name, text in entry.items())
    return page(
        call,
        "cite.html",
        capture=capture,
        address=address,
        collection=collection,
        citation=" ".join(
            [f"“{title}.”", f"{url}, captured on {when}.", *(f"{each}." for each in kept if each), address]
        ),
        bibtex=f"@misc{{{urls.hostname_of(url)}-{clock.stamp(capture.time)},\n{fields}\n}}",
    )


ROUTES = PUBLIC_ROUTES = [route("/cite", _cite)]
