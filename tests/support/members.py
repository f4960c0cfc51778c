"""A site for members only, and flows that sign in to it."""

import gzip
import json

from support.site import Reply, by_extension, links, redirect, scripted

PASSWORD, SESSION = "correct horse", "s3ss10n0f7c1a9b2d4e6"
FORM = "<form method=post action=/login><input id=u name=u><input id=p name=word type=password><button>In</button></form>"
HOME = scripted(
    f"const session='{SESSION}';$('b').onclick=()=>get('item',{{method:'DELETE'}});$('i').onclick=()=>get('tab')",
    links("/logout", "/items/1/delete", *(f"/{n}.html" for n in range(30)))
    + "<a href=/x7>Log out</a><b>Tidy</b> <i>Tab</i>",
)
RECORDING = [
    {"type": "change", "selectors": [["#u"]], "value": "reader"},
    {"type": "change", "selectors": [["#gone"], ["#p"]], "value": PASSWORD},
    {"type": "click", "selectors": [["aria/In"]]},
]
SELENIUM = [
    {"command": "type", "target": "id=u", "value": "reader"},
    {"command": "type", "target": "name=word", "value": PASSWORD},
    {"command": "sendKeys", "target": "css=#p", "value": "${KEY_ENTER}"},
]
FLOWS = {
    "in.json": json.dumps({"title": "In", "steps": RECORDING}),
    "in.side": json.dumps({"url": "", "tests": [{"commands": SELENIUM}]}),
    "in.py": f"async def flow(page):\n    await page.fill('#p', {PASSWORD!r})\n    await page.click('button')\n",
}


def members_area(serve):
    def answer(hit):
        if hit.path == "/login":
            is_right = b"correct+horse" in hit.body
            return redirect("/", 303, **{"Set-Cookie": f"m={SESSION}; HttpOnly"}) if is_right else FORM
        if hit.path == "/robots.txt":
            return None
        if SESSION not in hit.headers.get("Cookie", "") or len(site.hits) > site.session_lasts:
            return redirect("/login")
        return (
            Reply(gzip.compress(HOME.encode()), headers={"Content-Encoding": "gzip"})
            if hit.path == "/"
            else by_extension(hit)
        )

    site = serve({"*": answer})
    site.session_lasts = 1000
    return site
