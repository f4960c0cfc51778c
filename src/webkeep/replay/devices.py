"""Which device's captures answer a reader."""

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.metadata import verdicts
from webkeep.extract.response import HTML_TYPES
from webkeep.model.verdict import Method


def for_device(archive: Archive, candidates: list[Capture], device: str | None, moment: int) -> list[Capture]:
    """A capture serves every device, unless its site was shown to differ. Then pages are never mixed."""
    if not candidates or not (device or any(each.device for each in candidates)):
        return candidates
    own = [each for each in candidates if each.device == device]
    url = candidates[0].url
    finding = verdicts.finding_for(archive, url, moment) if urls.is_http(url) else None
    if finding and not finding.differs and device:
        # The probes that showed it to be the same are no version of their own.
        later = [each for each in own if each.time > finding.time]
        own = later or [each for each in candidates if not each.device]
    if own or not (finding and finding.method == Method.DYNAMIC):
        return own or candidates
    return [each for each in candidates if each.media_type not in HTML_TYPES]
