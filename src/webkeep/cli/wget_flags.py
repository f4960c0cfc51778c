"""Reads wget's flags as webkeep's settings."""

import getopt
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webkeep.model.errors import UsageError
from webkeep.model.settings import Settings
from webkeep.model.units import parse_count, parse_duration, parse_size

# Each long name with its short form. A final = means that it takes a value.
_FLAGS = """
    mirror:m recursive:r level=:l page-requisites:p span-hosts:H domains=:D exclude-domains= no-parent:np
    accept=:A reject=:R accept-regex= reject-regex= include-directories=:I exclude-directories=:X
    directory-prefix=:P no-host-directories:nH input-file=:i base=:B execute=:e spider warc-file=
    wait=:w limit-rate= timeout=:T tries=:t waitretry= quota=:Q user-agent=:U header= referer=
    user= password= http-user= http-password= ftp-user= ftp-password= load-cookies=
    no-check-certificate ca-certificate= quiet:q no-verbose:nv verbose:v help:h
    convert-links:k backup-converted:K adjust-extension:E html-extension timestamping:N continue:c
    restrict-file-names= no-remove-listing force-directories:x show-progress progress=
    retry-connrefused no-proxy
"""
_LONG = dict(flag.partition(":")[::2] for flag in _FLAGS.split())
_BY_SHORT = {short: name.rstrip("=") for name, short in _LONG.items() if short}
_SHORT = "n:" + "".join(short + ":" * name.endswith("=") for name, short in _LONG.items() if len(short) == 1)
_DEFAULT_LEVEL = "5"
_NOT_A_PAGE = r"[^?]*//[^?]*/[^?]*\.(?!s?html?|php|aspx?|jsp)\w{1,5}(?:\?|$)"


@dataclass
class WgetCall:
    urls: list[str]
    given: dict[str, list[str]]
    """By long name."""

    def last(self, *names: str) -> str | None:
        return next((self.given[name][-1] for name in names if name in self.given), None)

    def listed(self, name: str) -> list[str]:
        return [
            each.strip() for value in self.given.get(name, ()) for each in value.split(",") if each.strip()
        ]


def read_flags(arguments: list[str]) -> WgetCall:
    try:
        pairs, urls = getopt.gnu_getopt(arguments, _SHORT, list(_LONG))
    except getopt.GetoptError as error:
        flag = "-" * min(len(error.opt), 2) + error.opt
        raise (
            _refusal(flag) if "not recognized" in error.msg else UsageError(f"{error.msg.capitalize()}.")
        ) from None
    call = WgetCall(urls, {})
    for flag, value in pairs:
        for short in [f"n{letter}" for letter in value] if flag == "-n" else [flag[1:]]:
            name = flag[2:] if flag.startswith("--") else _BY_SHORT.get(short)
            if name is None:
                raise _refusal("-" + short)
            call.given.setdefault(name, []).append(value)
    return call


def settings_of(call: WgetCall) -> Settings:
    chosen = _coverage(call) | _commands(call)
    for flag, (name, parse) in _VALUES.items():
        if (value := call.last(flag)) is not None and parse(value) not in (None, 0):
            chosen[name] = parse(value)
    if (tries := call.last("tries")) is not None:
        chosen["retries"] = 20 if tries in ("0", "inf") else parse_count(tries) - 1
    if user := call.last("http-user", "ftp-user", "user"):
        chosen["user"] = f"{user}:{call.last('http-password', 'ftp-password', 'password') or ''}"
    headers = call.given.get("header", []) + [
        f"Referer: {each}" for each in call.given.get("referer", [])[-1:]
    ]
    return Settings(
        headers=headers,
        insecure="no-check-certificate" in call.given,
        check_links="spider" in call.given,
        **chosen,
    )


def _bytes(text: str) -> int:
    return 0 if text == "inf" else parse_size(re.sub(r"(?i)([kmgt])$", r"\1ib", text))


_VALUES: dict[str, tuple[str, Any]] = {
    "wait": ("delay", parse_duration),
    "timeout": ("timeout", parse_duration),
    "waitretry": ("retry_wait", parse_duration),
    "limit-rate": ("limit_rate", _bytes),
    "quota": ("max_size", _bytes),
    "user-agent": ("user_agent", lambda text: text or None),
    "load-cookies": ("cookies", Path),
    "ca-certificate": ("ca_file", Path),
}


def _coverage(call: WgetCall) -> dict[str, Any]:
    is_recursive, spans = bool({"mirror", "recursive"} & set(call.given)), "span-hosts" in call.given
    level = call.last("level") or ("inf" if "mirror" in call.given else _DEFAULT_LEVEL)
    domains = [each.lstrip(".").lower() for each in call.listed("domains")]
    exclude = call.given.get("reject-regex", []) + [_ends_with(each) for each in call.listed("reject")]
    exclude += [_on_domains([each]) for each in call.listed("exclude-domains")]
    exclude += [_in_folder(each) for each in call.listed("exclude-directories")]
    exclude += [f"^(?!{_on_domains(domains)})"] if spans and domains else []
    # wget fetches pages in order to find what it accepts, so these hold for files alone.
    if accepted := call.listed("accept"):
        exclude.append(f"^(?!.*(?:{'|'.join(map(_ends_with, accepted))})){_NOT_A_PAGE}")
    beyond = [
        f"+{start}{domain}{end}*" for domain in domains for start in ("", "*[name].") for end in "/:"
    ] or ["+*"]
    return {
        "scope": "page" if not is_recursive else "prefix" if "no-parent" in call.given else "host",
        "depth": None if level in ("inf", "0") or not is_recursive else parse_count(level),
        "exclude_related": not spans,
        "filters": beyond if spans and is_recursive else [],
        "include": call.given.get("accept-regex", [])
        + [_in_folder(each) for each in call.listed("include-directories")],
        "exclude": exclude,
    }


def _commands(call: WgetCall) -> dict[str, Any]:
    chosen = {}
    for command in call.given.get("execute", ()):
        name, _, value = (part.strip() for part in command.partition("="))
        plain = re.sub("[-_]", "", name.lower())
        if plain == "robots" and value.lower() in ("on", "yes", "1", "off", "no", "0"):
            chosen["robots"] = "obey" if value.lower() in ("on", "yes", "1") else "ignore"
        elif plain in ("httpproxy", "httpsproxy"):
            chosen["proxy"] = value
        elif plain != "useproxy":
            raise _refusal(f"--execute {name}")
    return {name: value for name, value in chosen.items() if name != "proxy" or "no-proxy" not in call.given}


def _wildcards(text: str) -> str:
    return re.escape(text).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")


def _ends_with(name: str) -> str:
    return f"{'/' * bool({'*', '?'} & set(name))}{_wildcards(name)}(?:\\?|$)"


def _in_folder(folder: str) -> str:
    return f"^\\w+://[^/]+/{_wildcards(folder.strip('/'))}/"


def _on_domains(domains: list[str]) -> str:
    return rf"\w+://(?:[^/]*\.)?(?:{'|'.join(map(re.escape, domains))})[:/]"


def _refusal(flag: str) -> UsageError:
    return UsageError(
        f"webkeep does not support wget's {flag}. Leave it out. 'webkeep wget --help' lists the flags."
    )


def flags_in_words() -> str:
    return ", ".join(f"--{name.rstrip('=')}" + f" (-{short})" * bool(short) for name, short in _LONG.items())
