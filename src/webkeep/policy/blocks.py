"""Pages that a firewall shows in place of the one that was asked for."""

import re

_BLOCK_TITLE = re.compile(
    r"just a moment|attention required|access (?:to this page has been )?denied|pardon our interruption"
    r"|request (?:rejected|blocked|unsuccessful)|(?:checking|verifying) your (?:browser|connection)"
    r"|(?:are you|verify (?:that )?you are|making sure you're) (?:not )?(?:a )?(?:ro)?(?:bot|human)"
    r"|(?:human|bot) verification|robot check|security check|captcha|ddos-guard|you have been blocked"
    r"|too many requests|one moment, please",
    re.IGNORECASE,
)
_BLOCK_WORDS = re.compile(
    r"captcha|blocked|access denied|unusual traffic|rate limit|too many requests|your browser before"
    r"|are (?:a )?human|a robot"
)
_BLOCK_PHRASES = re.compile(
    r"enable (?:javascript and )?cookies|permission to access|(?:url|request) was (?:rejected|denied)"
    r"|(?:support|ray|incident) id|(?:checking|verifying) (?:if|that|you)|being verified|were a bot|not a bot"
)
_LONGEST_REST = 25


def looks_like_block_page(title: str | None) -> bool:
    """By the title, since some are served with status 200. An article about them has a longer one."""
    match = _BLOCK_TITLE.match(title or "")
    return match is not None and len(match.string) - match.end() <= _LONGEST_REST


def speaks_of_a_block(text: str) -> bool:
    """Only a reason to look more closely."""
    return _BLOCK_WORDS.search(text.lower()) is not None


def is_block_page(title: str, text: str, leads_on: bool, has_media: bool, is_shared: bool) -> bool:
    """Of a short page. An article may have a block page's title, so that alone proves nothing.

    A firewall's page has no links into the site, and is the same at whichever address.
    """
    own_text = text.lower().replace(title.lower(), "").strip()
    says_so = speaks_of_a_block(own_text) or _BLOCK_PHRASES.search(own_text) is not None
    if not looks_like_block_page(title):
        return says_so and is_shared and not leads_on
    is_only_a_title = not (own_text or has_media) and _BLOCK_TITLE.fullmatch(title.rstrip(".…!?")) is not None
    return (is_shared and bool(own_text or is_only_a_title)) or (
        not leads_on and (says_so or is_only_a_title)
    )
