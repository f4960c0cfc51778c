"""Recognizes a sign-in page by its address or its title."""

import re

_LOGIN_ADDRESS = re.compile(
    r"log[-_]?[io]n|sign[-_]?in|\bsso\b|\bauth|session|anmeld|connexion", re.IGNORECASE
)
_SIGN_IN = r"(?:wp-)?(?:log[-_]?[io]n|sign[-_]?(?:in|on)|sso|anmeld(?:en|ung)|connexion)"
_IS_FOR_SIGNING_IN = re.compile(
    rf"://(?:{_SIGN_IN}|auth|idp)\.|/(?:{_SIGN_IN}|authorize|oauth2?/.*|sso/.*)(?:\.\w{{2,5}})?/?$",
    re.IGNORECASE,
).search
_SPEAKS_OF_SIGNING_IN = re.compile(
    r"(?<![a-z])(?:(?:user)?log[-_ ]?[io]n|sign[-_ ]?(?:in|on)|sso|o?auth(?:enticate|orize)?|idp"
    r"|sessions?/new|anmeld(?:en|ung)|einloggen|inloggen|connexion|se connecter|iniciar sesi[oó]n|accedi)"
    r"(?![a-z])|ログイン|登录",
    re.IGNORECASE,
).search


def is_sent_to_sign_in(url: str, redirect_target: str) -> bool:
    return bool(_LOGIN_ADDRESS.search(redirect_target.partition("?")[0])) and not _LOGIN_ADDRESS.search(url)


def is_a_sign_in_address(url: str) -> bool:
    """Whether it can be nothing else, unlike `/blog/login-tips`."""
    return _IS_FOR_SIGNING_IN(re.split("[?;]", url)[0]) is not None


def speaks_of_signing_in(text: str) -> bool:
    """Whether a title or an address mentions it. That is only a reason to look more closely."""
    return _SPEAKS_OF_SIGNING_IN(text) is not None
