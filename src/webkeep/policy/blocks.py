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
_LONGEST_REST = 25


def looks_like_block_page(title: str | None) -> bool:
    """By the title, since some are served with status 200. An article about them has a longer one."""
    match = _BLOCK_TITLE.match(title or "")
    return match is not None and len(match.string) - match.end() <= _LONGEST_REST


def speaks_of_a_block(text: str) -> bool:
    """Only a reason to look more closely."""
    return _BLOCK_WORDS.search(text.lower()) is not None
