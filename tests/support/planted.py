"""A site with secrets in many places and forms, and innocent pages that look like them."""

import base64
import gzip
import json
import string
from random import Random
from urllib.parse import quote

from support.site import Reply, data, links, prose, redirect, script

CARD, ONE_TIME_CODE = "4539578763621486", "48151623"
INNOCENT = (
    *("agenda?session_id=101", "agenda?session_id=102", "ski?pass=annual", "ski?pass=day"),
    *("photo?fbid=4012888888881881", "photo?fbid=5105105105105100", "offer?code=SUMMER2024"),
    *("product/blue-widget-2024", "product/green-gadget-2025", "help?forgot_password=1"),
    *("list?page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "orders/7c9e6679-7425-40de-944b-e07fc1f90ae7"),
)
_ALPHABETS = (string.ascii_letters, string.hexdigits[:16], string.ascii_letters + string.digits + "-_")
_NAMES = (
    "session renewed neutral by_get embedded fragment header sign_in reset oauth late xml graphql escaped"
)


class Planted:
    """Its home page's script uses each secret as an application would, and then sets its title to "Done"."""

    def __init__(self, seed):
        pick = Random(seed)
        self.secrets = {
            name: "Q" + "".join(pick.choices(pick.choice(_ALPHABETS), k=pick.randint(24, 40)))
            for name in _NAMES.split()
        }
        self.secrets["by_get"] += "+/x=="
        self.basic = "reader:" + "".join(pick.choices(string.ascii_letters, k=20))
        self.deployment = "dpl_" + "".join(pick.choices(string.ascii_letters + string.digits, k=28))
        self.refused = []

    def leaks_in(self, content):
        basic = base64.b64encode(self.basic.encode()).decode()
        sought = self.secrets | {"card": CARD, "code": ONE_TIME_CODE, "basic": basic}
        return [name for name, value in sought.items() if value.split("+")[0].encode() in content]

    def page_of(self, target):
        return f"<title>About {target}</title>{prose(target)}" + links(*(f"/{each}" for each in INNOCENT))

    def answer(self, hit):
        s, target = self.secrets, hit.path[1:]
        path = target.partition("?")[0]
        if target in INNOCENT:
            seen = f"{'last_viewed' if path.startswith('product') else 'o'}={path.rpartition('/')[2]}; HttpOnly; Path=/"
            return Reply(self.page_of(target), headers={"Set-Cookie": seen})
        needed = {"api/me": s["by_get"], "api/inbox": s["embedded"], "api/late": s["late"]}.get(path)
        if needed and needed not in hit.headers.get("X-Auth", "") + hit.query.get("access_token", ""):
            self.refused.append(hit.path)
        return {
            "": Reply(
                gzip.compress(self._home().encode()),
                headers={"Content-Encoding": "gzip", "Set-Cookie": f"v={self.deployment}; HttpOnly"},
            ),
            "app.js": script(f"self.deployment='{self.deployment}'"),
            "api/auth/session": data({"user": "reader", "accessToken": s["by_get"]}),
            "api/renew": Reply(
                "{}", "application/json", headers={"Set-Cookie": f"sessionid={s['renewed']}; Path=/"}
            ),
            "api/other": Reply(
                json.dumps({"is": s["neutral"]}),
                "application/json",
                headers={"Set-Cookie": f"k={s['neutral']}; HttpOnly"},
            ),
            "api/header": Reply("{}", "application/json", headers={"Authorization": f"Bearer {s['header']}"}),
            "api/config": data({"handle": s["late"]}),
            "api/in": data({"token": s["sign_in"]}),
            "authorize": redirect(
                f"/cb?code={s['oauth']}&state=1#access_token={s['fragment']}&token_type=bearer"
            ),
            "cb": "<title>Welcome back</title>",
            "reset": f"<title>Reset</title><input type=hidden name=t value={s['reset']}>",
            "account": f"<title>Session {hit.headers['Cookie']}</title><p>{hit.headers['Authorization']}",
        }.get(path) or (data({"of": path}) if path.startswith("api/") else None)

    def _home(self):
        s = self.secrets

        # Put together by the script, as if they were typed.
        def typed(value):
            return f"'{value[:3]}'+'{value[3:]}'"

        return f"""<!doctype html><title>Session {s["session"]}</title><script src="/app.js?dpl={self.deployment}"></script>
        {links("/account", f"/reset?token={quote(s['reset'])}", *(f"/{each}" for each in INNOCENT))}
        <script>self.state={json.dumps({"accessToken": s["embedded"]})};
        const call=(path,options)=>fetch('/api/'+path,options).then(answer=>answer.json()),
          post=(path,body)=>call(path,{{method:'POST',body}}),as=token=>({{headers:{{'X-Auth':'Bearer '+token}}}});
        (async()=>{{
          const {{handle}}=await call('config');await new Promise(go=>self.goOn=go,/webkeep/.test(navigator.userAgent)&&setTimeout(()=>goOn(),500));
          await call('me?access_token='+encodeURIComponent((await call('auth/session')).accessToken));
          await call('inbox',as(state.accessToken));await call('late',as(handle));
          for(const path of ['renew','other','header'])await call(path);
          await fetch('/authorize');
          await post('in','<in><user>reader</user><ns:Password>'+{typed(s["xml"])}+'</ns:Password></in>');
          await post('graph','{{me(password: "'+{typed(s["graphql"])}+'"){{id}}}}');
          await post('graph',JSON.stringify({{query:'{{me(password:"'+{typed(s["escaped"])}+'"){{id}}}}'}}));
          await post('pay','{{"card":{{"number":'+{typed(CARD)}+',"cvc":737}}}}');
          await post('mfa','{{"code":'+{typed(ONE_TIME_CODE)}+'}}');
          document.title='Done';
        }})()</script>"""
