"""A static search of a mirror, by Pagefind, for search boxes whose server is gone."""

import html
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from webkeep.export.destination import OutputFolder
from webkeep.export.names import OWN
from webkeep.export.page import SEARCH
from webkeep.export.plan import Plan, Planned
from webkeep.export.runtime import STATIC
from webkeep.export.snapshot import text_as_shown
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.policy.patterns import is_side_view

_MOST_ARGUMENTS = 1
"""A page with more is most likely a filtered list, and is searched only if nothing plainer has its title."""


def write_search(plan: Plan, folder: OutputFolder, scratch: Path) -> None:
    """Pagefind is given the pages' text, as their scripts showed it. The caller removes `scratch`."""
    from pagefind_bin import get_executable

    plan.database.execute("CREATE TABLE searched (mark TEXT PRIMARY KEY) WITHOUT ROWID")
    scratch.mkdir(exist_ok=True)
    texts, index = OutputFolder(scratch / "texts"), OutputFolder(scratch / "index")
    for number, page in enumerate(_pages(plan)):
        with suppress(ArchiveError):
            texts.write(f"{number // 1000}/{number}.html", [_as_text(plan, page)])
    options = ["--site", "texts", "--output-path", "index", "--force-language", "en", "--silent"]
    done = subprocess.run([get_executable(), *options], cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        raise WebkeepError(f"Pagefind could not build the mirror's search: {done.stderr.strip()[-300:]}")
    for name in index.files():
        if "-ui" not in name and "highlight" not in name:
            folder.write(f"{OWN}/pagefind/{name}", [(index.root / name).read_bytes()])
    folder.write(SEARCH, [(STATIC / "search.html").read_bytes()])


def _pages(plan: Plan) -> Iterator[Planned]:
    def is_new(mark: str) -> bool:
        return bool(plan.database.execute("INSERT OR IGNORE INTO searched VALUES (?)", [mark]).rowcount)

    for wants_plain in (True, False):
        for page in (each for each in plan.files() if not each.is_variant):
            capture, is_plain = page.capture, page.url.count("=") <= _MOST_ARGUMENTS
            is_page = capture.media_type in (*HTML_TYPES, PDF) and capture.method == "GET"
            if not is_page or capture.location or is_plain != wants_plain or is_side_view(page.url):
                continue
            has_new_title = is_new(capture.title or page.url)
            if (has_new_title or is_plain) and (is_new(capture.digest) or plan.is_routed(page)):
                yield page


def _as_text(plan: Plan, page: Planned) -> bytes:
    archive, capture = plan.snapshot.archive, page.capture
    lines = text_as_shown(archive, capture, page.url)
    head = f'<meta charset="utf-8"><meta data-pagefind-meta="path[content]" content="{quote(page.path)}">'
    title = html.escape(capture.title or page.url)
    body = f"<h1>{title}</h1>" + "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    return f"<html><head>{head}</head><body>{body}</body></html>".encode(errors="replace")
