"""The videos that were found behind an embedded player, and the page that plays them in its place."""

from contextlib import suppress
from html import escape
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed, pack_json
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json
from webkeep.replay.matcher import Matcher, Period, Wanted

VIDEOS = "urn:videos:"

_STYLE = (
    "body{margin:0;background:#000;font:12px sans-serif}video{display:block;width:100%;height:100vh}"
    "a{position:fixed;top:0;right:0;padding:4px 8px;color:#fff;background:#0009}"
)
_KEEPS_IN_STEP = """
for (const sound of document.querySelectorAll("audio")) {
  const video = sound.previousElementSibling;
  for (const type of ["playing", "pause", "waiting", "seeked", "ratechange", "volumechange"])
    video.addEventListener(type, () => {
      for (const name of ["currentTime", "playbackRate", "volume", "muted"]) sound[name] = video[name];
      video.paused || type === "waiting" ? sound.pause() : sound.play();
    });
}"""


class Video(NamedTuple):
    url: str
    title: str = ""
    sound: str | None = None
    """The audio's URL, if it is a separate file."""
    poster: str | None = None

    @property
    def files(self) -> list[str]:
        return list(filter(None, (self.url, self.sound, self.poster)))


def record_of(player: str, videos: list[Video]) -> Packed:
    return pack_json(VIDEOS + player, clock.now(), [each._asdict() for each in videos])


def videos_of(archive: Archive, player: str, when: Period | None, snapshot: int | None = None) -> list[Video]:
    with suppress(ArchiveError, ValueError, TypeError):
        if record := Matcher(archive).find(Wanted(VIDEOS + player, when, snapshot=snapshot)):
            videos = [Video(**each) for each in parse_json(archive.document(record).content)]
            return [each for each in videos if all(urls.is_http(str(url)) for url in each.files)]
    return []


def player_page(videos: list[Video], own_player: str | None = None) -> str:
    """`own_player` is the address of the site's own player."""
    parts = [f'<!doctype html><meta charset="utf-8"><title>{escape(str(videos[0].title))}</title>']
    parts.append(f"<style>{_STYLE}</style>")
    for url, title, sound, poster in videos:
        about = f'title="{escape(str(title))}"' + (f' poster="{escape(poster)}"' if poster else "")
        parts.append(f'<video controls preload="metadata" src="{escape(url)}" {about}></video>')
        parts += [f'<audio src="{escape(sound)}"></audio>'] if sound else []
    parts += [f"<script>{_KEEPS_IN_STEP}</script>"] * any(each.sound for each in videos)
    parts += [f'<a href="{escape(own_player)}">The site\u2019s own player</a>'] if own_player else []
    return "".join(parts)
