"""Every byte that webkeep takes from a network comes through here.

`client` speaks HTTP and guards addresses. `polite` adds robots.txt, each host's pace, and retries.
"""
