"""References in HLS playlists."""

from collections.abc import Callable
from typing import Any

from webkeep.extract.document import Document
from webkeep.model.links import DATA, Findings, Kind
from webkeep.urls import Resolver


def extract_hls(document: Document, found: Findings) -> None:
    playlist, resolver = _parsed(document), Resolver(document.url)
    variants = _best_first(playlist)
    best = dict.fromkeys(_parts_of(variants[0], playlist) if variants else ())
    for variant in variants[1:]:
        found.add_lesser(resolver.resolve(each) for each in _parts_of(variant, playlist) if each not in best)
    for trick_play in playlist.iframe_playlists:
        found.add_lesser([resolver.resolve(trick_play.uri)])
    keys = [*playlist.keys, *playlist.session_keys, *playlist.segment_map, *playlist.segments]
    for reference in filter(None, [*best, *(each and each.uri for each in keys)]):
        found.add(Kind.ASSET, resolver.resolve(reference), DATA)
    has_ended = playlist.is_endlist or playlist.playlist_type == "vod"
    if playlist.segments and playlist.target_duration and not has_ended:
        found.cut_short = "a live broadcast, of which it has the part that was on offer"


def narrow_hls(document: Document, is_archived: Callable[[str], bool] | None) -> bytes | None:
    playlist, resolver = _parsed(document), Resolver(document.url)
    variants = _best_first(playlist)
    kept = set(variants[:1])
    if is_archived:
        kept = {each for each in variants if is_archived(resolver.resolve(each.uri) or "")}
    if not kept or len(kept) == len(variants):
        return None
    parts = {part for variant in kept for part in _parts_of(variant, playlist)}
    playlist.playlists[:] = [each for each in playlist.playlists if each in kept]
    playlist.media[:] = [each for each in playlist.media if not each.uri or each.uri in parts]
    playlist.iframe_playlists.clear()
    return str(playlist.dumps()).encode()


def _parsed(document: Document) -> Any:
    import m3u8

    return m3u8.M3U8(document.decode()[1])


def _best_first(playlist: Any) -> list[Any]:
    def quality(variant: Any) -> tuple[int, int]:
        width, height = variant.stream_info.resolution or (0, 0)
        return width * height, variant.stream_info.bandwidth or 0

    if all(each.stream_info.resolution for each in playlist.playlists):
        return sorted(playlist.playlists, key=quality, reverse=True)
    return sorted(playlist.playlists, key=lambda variant: quality(variant)[1], reverse=True)


def _parts_of(variant: Any, playlist: Any) -> list[str]:
    """Its own playlist, and those of its sound and subtitles in every language."""
    about = variant.stream_info
    groups = {"AUDIO": about.audio, "SUBTITLES": about.subtitles, "VIDEO": about.video}
    media = (each.uri for each in playlist.media if each.uri and groups.get(each.type) == each.group_id)
    return [variant.uri, *media]
