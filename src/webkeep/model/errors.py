"""Errors whose message is written for the user: one line, with the cause and the remedy."""


class WebkeepError(Exception):
    """Something that the user can put right."""


class UsageError(WebkeepError):
    """A setting or an argument is wrong."""


class ArchiveError(WebkeepError):
    """The archive cannot be opened, read or written."""


class DiskFullError(ArchiveError):
    """There is no room left. Whatever was committed before is intact."""


class NoBrowserError(WebkeepError):
    """Chromium is needed, and none will start."""


class QuotaError(DiskFullError):
    """The archive's quota has no room for `needed` bytes more."""

    def __init__(self, needed: int) -> None:
        super().__init__("The archive has reached its quota. Raise it with 'webkeep quota', or purge.")
        self.needed = needed


class OutageError(WebkeepError):
    """The database or the store does not answer. Unlike an ArchiveError, it says nothing of any record."""
