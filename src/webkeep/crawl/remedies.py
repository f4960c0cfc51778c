"""What a user can change, for each reason why a URL is not in the archive or not whole."""

import re
import shlex
from collections.abc import Callable, Sequence

from webkeep import urls
from webkeep.frontier.entry import Change
from webkeep.frontier.traps import BLOCKED, PARKED
from webkeep.model.exchange import Cause
from webkeep.model.reasons import NEEDS_VIDEO_EXTRA, PASSING, TOO_MANY_TILES, Hazard, Substitute
from webkeep.policy.credentials import DIGEST_PREFIX
from webkeep.policy.scope import Refusal

CHECK_IT = "Check the address in a browser."
_RETRY = "Run the crawl's command again, which retries it."
_AS_A_SEED = "To save it anyway, crawl it on its own: {crawl_alone}"
_ALLOW_LINK = "If it does no harm, pass --allow-link {pattern} in a --fresh crawl."
_BY_HAND = "To save it, perform that action yourself in {record}, or in a --flow."
_NAME_ITS_LINKS = "The file itself is stored. Give the URLs that it links to as seeds."

_BY_REASON: dict[str, str] = {
    Cause.NO_SUCH_HOST.value: "Check the spelling and your network.",
    Cause.NO_CONNECTION.value: "Check the address and that the site is up, or name a proxy with --proxy.",
    Cause.TIMEOUT.value: "Try later, or allow more time with --timeout.",
    Cause.CERTIFICATE.value: "Trust its issuer with --ca-file, or skip the check with --insecure.",
    Cause.TLS.value: "Try the http:// address.",
    Cause.PROXY.value: "Check --proxy.",
    Cause.DISCONNECTED.value: "Try later, with more --retries or fewer --connections.",
    Cause.ENDLESS.value: "No option saves it whole. To save time, pass --exclude {pattern}.",
    Cause.NO_ROOM.value: "Free some space and crawl again. If it never ends, pass --exclude {pattern}.",
    Cause.BAD_RESPONSE.value: f"{CHECK_IT} If it works there, try another --user-agent.",
    Cause.BAD_URL.value: f"{CHECK_IT} If it is mistyped, give the right one as a seed.",
    Cause.LOCAL_ADDRESS.value: "If you trust the site that led there, pass --allow-private.",
    Cause.ROBOTS.value: "If you have the owner's consent, pass --robots ignore.",
    Cause.ROBOTS_UNAVAILABLE.value: "Try later, or pass --robots ignore.",
    Refusal.OUT_OF_SCOPE: "Pass {wider_scope}, or give it as a seed.",
    Refusal.EXCLUDED: "Change --exclude so that it does not match this URL.",
    Refusal.NOT_INCLUDED: "Add --include {pattern}.",
    Refusal.FILTERED: "Put --filter {filter} after the other filters.",
    Refusal.TOO_DEEP: "Raise --depth by one, or leave it out.",
    Refusal.OTHER_HOST: "Leave out --exclude-related, or pass --filter {host_filter}.",
    Refusal.TOO_LONG: f"No option lifts the limit of {urls.MAX_URL_LENGTH:,} characters. Try {{record}}.",
    Refusal.TOO_NESTED: _AS_A_SEED,
    **dict.fromkeys((Hazard.LOGS_OUT, Hazard.DELETES, Hazard.ACTS, Hazard.EDITS), _ALLOW_LINK),
    Hazard.HAS_TOKEN: _ALLOW_LINK,
    Hazard.CHANGES: _BY_HAND,
    Hazard.FORM: _BY_HAND,
    Hazard.UNPROVEN_POST: "If it only loads content, pass --allow-post {pattern} in a --fresh crawl.",
    PARKED: "If those pages are real, run {allow_trap} and then the crawl's command again.",
    BLOCKED: "Run {forget_trap} and then the crawl's command again.",
    Change.NOT_DUE: "To fetch it now, leave out --due and --every.",
    **dict.fromkeys(PASSING, "Run the crawl's command again, which renders the page again."),
    NEEDS_VIDEO_EXTRA: "Run `pip install 'webkeep[video]'`, and then a --fresh crawl.",
    TOO_MANY_TILES: "Raise --max-tiles in a --fresh crawl.",
    Substitute.BLOCK_PAGE: "Try later with --delay 2s, ask the site's owner, or visit it in {record}.",
    Substitute.SIGN_IN: "Sign in with `webkeep login`, and pass --login or new --cookies in a --fresh crawl.",
    Substitute.SAME_PAGE: f"{CHECK_IT} If it shows more there, try --delay 2s or {{record}}.",
    "401 Unauthorized": "Sign in with --user, --login or --cookies.",
    "403 Forbidden": "The site may need a login (--login) or its owner's consent.",
    "not searched for links": _NAME_ITS_LINKS,
}
_BY_FORM = {
    r"429|503": "Try later, at a gentler pace: lower --max-rate, or pass --delay 2s.",
    r"408|425|5\d\d": f"The server failed. {_RETRY}",
    r"4\d\d|.*redirect": f"{CHECK_IT} If it fails there too, the fault is the site's.",
    r"a live broadcast": "Pass --every to keep fetching new segments.",
    r"exploring stopped|it has more controls": "Pass --explore deep.",
    r"set aside": f"See the workers' logs. {_RETRY} To leave it out, pass --exclude {{pattern}}.",
}
BY_RULE = {
    "scope": _AS_A_SEED,
    "trial search": _AS_A_SEED,
    "harmful link": _ALLOW_LINK,
    "harmful request": _ALLOW_LINK,
    "endless response": _BY_REASON[Cause.ENDLESS.value],
    "empty sitemaps": "Pass --scope host, or give the pages that it lists with --seeds.",
    "lost credential": "Pass --fresh, so that the crawl finds the link again with a usable token.",
    "session id": "The page is saved under its first session id. To find that, run: {list_alike}",
    "sitemaps first": "Run the crawl's command again to resume it, or pass --no-sitemaps.",
    "traps": _BY_REASON[PARKED],
    "robots.txt": _BY_REASON[Cause.ROBOTS.value],
    "address guard": _BY_REASON[Cause.LOCAL_ADDRESS.value],
    "renditions": "Pass --renditions all in a --fresh crawl.",
    "forms": "Give the addresses of the combinations that you want with --seeds.",
    "WebSockets": "To save its messages, open its page in {record}, or in a --flow.",
    "videos": "Install the newest yt-dlp for a --fresh crawl, or play it in {record}.",
    "block list": "Add an exception to the list, or leave out --block-list.",
    "prefetch": "Replay loads the linked page instead. To keep prefetches too, browse it in {record}.",
    "fetcher": _RETRY,
}
"""Every rule. One that has several reasons may say more for each, above."""


def remedy_for(
    url: str,
    reason: str | None,
    detail: str | None = None,
    rule: str | None = None,
    seeds: Sequence[str] = (),
    command: Callable[..., str] = lambda *words: shlex.join(["webkeep", *words]),
) -> str | None:
    """`command` spells a webkeep command for the user's archive."""
    reason = (reason or "").removeprefix("cut short: ")
    by_form = (text for form, text in _BY_FORM.items() if re.match(form, reason))
    remedy = _BY_REASON.get(reason) or BY_RULE.get(rule or "") or next(by_form, None)
    if not (remedy and "{" in remedy):
        return remedy
    address = url.partition("#")[0]
    return remedy.format(
        pattern=shlex.quote(_pattern_for(url)),
        filter=shlex.quote(f"+{address}"),
        host_filter=_host_filter(address),
        wider_scope=_wider_scope(address, seeds),
        crawl_alone=command("crawl", address, "--scope", "page"),
        record=f"`{command('record')}`",
        list_alike=command("list", re.split("[;?]", address)[0]),
        allow_trap=f"`{command('traps', '--allow', detail or '')}`",
        forget_trap=f"`{command('traps', '--forget', detail or '')}`",
    )


def remedy_for_waiting(why_it_stopped: str) -> str:
    limit = re.search(r"--max-[\w-]+", why_it_stopped)
    return "Run the crawl's command again to resume it." + (
        f" To get further in one run, raise {limit[0]}." if limit else ""
    )


def _wider_scope(url: str, seeds: Sequence[str]) -> str:
    if any(urls.site_of(seed) == urls.site_of(url) for seed in seeds):
        return "--scope host"
    if any(urls.domain_of(seed) == urls.domain_of(url) for seed in seeds):
        return "--scope domain"
    return f"--filter {_host_filter(url)}"


def _host_filter(url: str) -> str:
    return shlex.quote(f"+{urls.host_of(url)}/*")


def _pattern_for(url: str) -> str:
    """It matches this URL alone, but for the value of a masked credential."""
    address, _, fragment = url.partition("#")
    if urls.is_route(fragment):  # A route is judged without its mark.
        address += fragment.removeprefix("!")
    target = address[len(urls.origin_of(address)) :]
    escaped = re.sub(r"[][.^$*+?{}()|\\]", r"\\\g<0>", target if target != "/" else address)
    return re.sub(rf"{DIGEST_PREFIX}[\da-f]+", ".+", escaped) + "$"
