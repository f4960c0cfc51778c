"""The samples that several targets start from."""

PAGE = (
    b"<title>T</title><base href=/b/><meta http-equiv=refresh content=\"1; url='x'\"><!-- c -->"
    b'<link rel=alternate media="(max-width: 9px)" href=m><div class="a b1" style="x:url(a)" onclick="f(1)">'
    b'<a href="/a?b&amp;c#d">May 3, 2024 10:15</a><img srcset="a 1x, b 2x" data-lazy-src="a.png?b"></div>'
    b'<iframe srcdoc="<p>x"></iframe><template><b>t</b></template><svg><path d="M1 2"/></svg>'
)
FORMS = (
    b"<form action=s><select name=a><option>1<option value=2></select><input type=checkbox name=b>"
    b"<input type=radio name=c checked></form><form role=search><input name=q></form>"
)
SCRIPT = (
    b'import a, {b} from "a/c";\n/* c */ import(/* d */ "./e"); // f\nexport * as g from `h`;'
    b'new URL("i.png", import.meta.url); let {j, k} = e.dataset; if (isMobile == "l\\"") location.href = "/m";'
)
CSS = b'@import url("a") print; /* c */ @media (min-width: 9px) { a { b: image-set("c" 1x), url(d\\29 ) } }'
HLS = [
    b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",NAME="n",URI="a"\n#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="g"\nb\n',
    b'#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="k"\n#EXT-X-MAP:URI="i"\n#EXTINF:1,\ns.ts\n',
]
XML = [
    b'<rss><item><guid>http://a</guid><link>l</link><enclosure url="e"/><description>&lt;a&gt;</description></item></rss>',
    b'<urlset><url><loc>/a</loc><lastmod>2024-05</lastmod><link media="handheld" href="m"/></url></urlset>',
    b'<?xml-stylesheet href="s"?><svg xmlns="http://www.w3.org/2000/svg"><g><use href="u"/></g></svg>',
]
HEAD = (
    b'HTTP/1.1 302 Found\r\nLocation: /a\r\n b\r\nLink: <s>; rel="preload"; as=style\r\nRefresh: 0; url=r\r\n'
    b"Set-Cookie: a=b; c\r\nContent-Type: text/html; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
)
RESPONSE = HEAD + b"8\r\n<title>t\r\n0\r\n\r\n"
BODIES = [
    b"a[b]=1&password=x&cb=f1234&t=1700000000123&card=4111 1111 1111 1111",
    b'{"pwd": "a\\"b", "query": "query { a(b: \\"c\\") \\"\\"\\"d\\"\\"\\" }", "e": [1.5]}',
    b'--b\r\nContent-Disposition: form-data; name="otp"\r\nA: b\r\n\r\n1\r\n--b--',
]
URLS = [
    b"http://u:p@www.a.test:81/cart/delete-1/2024/a1b2c3d4e5;s=x/%7e.php?action=edit&sid=a1b2c3d4&b#/c",
    b"ftps://[::1]:990/a/../b.tar.gz",
]
IMPORT_MAP = b'<script type=importmap>{"imports":{"a/":"/b/"},"scopes":{"/":{"c":"./d"}}}</script>'
