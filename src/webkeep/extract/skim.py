"""Takes out of a page what the parser need not see: its text, its plain tags and its plain links.

That is nine tenths of most pages. The expression steps from token to token as an HTML tokenizer does, and
leaves whatever it is not sure of exactly as it was.
"""

import re
from functools import cache

_SPACE = r"\t\n\f\r "

# What is taken out. None of these tags or attributes bears a reference, or changes how others are read.
_PLAIN_TAGS = "span|p|li|code|div|em|dt|dd|td|ul|tr|strong|b|i|br|pre|dl|th|ol|h[1-6]|section|sup|nav|tbody"
_PLAIN_NAMES = "class|id|title|role|aria-[a-z]++|lang|dir|target|accesskey"
_PLAIN = rf'(?:[{_SPACE}]++(?:{_PLAIN_NAMES})="[^"]*+")*+[{_SPACE}]*+'
_DROPPED = (
    rf'(?:/(?:{_PLAIN_TAGS}|a)|(?:{_PLAIN_TAGS})(?![^ >]){_PLAIN}|a(?= ){_PLAIN}href="#[^"]*+"{_PLAIN})>'
)
# Its target needs no unescaping, and is no template's placeholder.
_LINK = rf'a(?= ){_PLAIN}href="([^"#&{{<\x00- ]++)(?:#[^"{{<]*+)?+"{_PLAIN}>'

# What is kept.
_NAME_ENDS = rf"(?![^{_SPACE}/>])"
_VALUE = rf"""[{_SPACE}]*+=[{_SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_REST_OF_TAG = rf"(?:[{_SPACE}/]++|[^>][^{_SPACE}/>=]*+(?:{_VALUE})?+)*+>?"
_TAG = rf"/?[A-Za-z][^{_SPACE}/>]*+{_REST_OF_TAG}"
_COMMENT = r"!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*+>?"
# A comment in a script, or character data in SVG, changes the rules. All that follows is then kept.
_END_OF_RAW = rf"/(?P=raw){_NAME_ENDS}"
_RAW_TEXT = (
    rf"(?P<raw>script|style|title|textarea|iframe|noframes|noembed|xmp){_NAME_ENDS}{_REST_OF_TAG}"
    rf"(?:[^<]++|<(?!{_END_OF_RAW}|!--))*+(?:<{_END_OF_RAW}{_REST_OF_TAG}|.*)"
)
_TOKEN = rf"(?i:{_RAW_TEXT}|(?:plaintext{_NAME_ENDS}|!\[CDATA\[).*)|{_TAG}|{_COMMENT}"
_IN_A_FORM = rf"[^<]++|<(?!(?i:/form{_NAME_ENDS}))(?:{_TOKEN.replace('raw', 'inner')})?"
_FORM = rf"(?i:form{_NAME_ENDS}){_REST_OF_TAG}(?>(?:{_IN_A_FORM})*)"


def skim(markup: str) -> tuple[list[str], str]:
    """The targets of its plain links, without their fragments, and markup with all its other references."""
    steps = _step().findall(markup)
    # In a table whose cells are gone, a form would lose its fields.
    rest = ["<td>" + step[1] if step[1][1:5].lower() == "form" else step[1] for step in steps if step[1]]
    return [step[0] for step in steps if step[0]], "".join(rest)


@cache
def _step() -> re.Pattern[str]:
    kept = rf"<(?:{_FORM}|{_TOKEN})"
    return re.compile(rf"(?:[^<]*+<{_DROPPED})*+[^<]*+(?:<{_LINK}|({kept})|<|\Z)", re.DOTALL | re.ASCII)
