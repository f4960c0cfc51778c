"""Which extractor reads which response. Other packages add theirs in the group `webkeep.extractors`."""

from webkeep import plugins, urls
from webkeep.extract.css import extract_css
from webkeep.extract.dash import extract_dash
from webkeep.extract.document import Document, Extractor, clean_title
from webkeep.extract.hls import extract_hls
from webkeep.extract.html import extract_html
from webkeep.extract.listing import extract_listing
from webkeep.extract.manifest import extract_manifest
from webkeep.extract.modules import extract_script
from webkeep.extract.pdf import extract_pdf
from webkeep.extract.xml import extract_sitemap, extract_xml
from webkeep.model.exchange import FTP_LISTING
from webkeep.model.links import Findings, Kind

_TYPES: dict[Extractor, str] = {
    extract_html: "text/html",
    extract_css: "text/css",
    extract_script: "text/javascript application/javascript application/x-javascript",
    extract_xml: "application/xhtml+xml image/svg+xml application/xml text/xml"
    " application/rss+xml application/atom+xml application/rdf+xml application/x-rss+xml",
    extract_manifest: "application/manifest+json",
    extract_pdf: "application/pdf application/x-pdf",
    extract_hls: "application/vnd.apple.mpegurl application/x-mpegurl audio/mpegurl audio/x-mpegurl",
    extract_dash: "application/dash+xml",
    extract_listing: FTP_LISTING,
}
_BY_MEDIA_TYPE = {
    media_type: extractor for extractor, types in _TYPES.items() for media_type in types.split()
}
# Servers often give these a general type, so what the reference was for counts for more.
_BY_KIND: dict[Kind, Extractor] = {
    Kind.STYLE: extract_css,
    Kind.SCRIPT: extract_script,
    Kind.MANIFEST: extract_manifest,
    Kind.SITEMAP: extract_sitemap,
}
_BY_EXTENSION: dict[str, Extractor] = {
    "m3u8": extract_hls,
    "mpd": extract_dash,
    "pdf": extract_pdf,
    "rss": extract_xml,
    "atom": extract_xml,
}
_GENERAL_TYPES = frozenset(
    {"", "application/octet-stream", "binary/octet-stream", "text/plain", "text/xml", "application/xml"}
)


def extractor_for(url: str, media_type: str, kind: Kind) -> Extractor | None:
    if kind in _BY_KIND and media_type not in ("text/css", "image/svg+xml"):
        return _BY_KIND[kind]
    if media_type in _GENERAL_TYPES and (
        named := _BY_EXTENSION.get(urls.path_of(url).rpartition(".")[2].lower())
    ):
        return named
    return _BY_MEDIA_TYPE.get(media_type) or _plugged(media_type)


def _plugged(media_type: str) -> Extractor | None:
    plugged = plugins.load(plugins.EXTRACTORS, media_type)

    def extract(document: Document, found: Findings) -> None:
        """Another package's URLs need not be normal."""
        theirs = Findings()
        plugged(document, theirs)
        found.title = clean_title(theirs.title or "")
        for kind, links in theirs.links.items():
            for link in links:
                found.add(Kind(kind), urls.normalize(link))

    return extract if plugged else None
