import json
import re
from itertools import product

import pytest
from playwright.sync_api import expect

from webkeep import Archive, Selection, Settings
from webkeep.browser.explorer import BOUNDS
from webkeep.browser.records import stored_graph
from webkeep.verify.inspection import inspect
from webkeep.verify.job import verify

from support.commands import printed_by
from support.libraries import source_of
from support.reading import content
from support.site import Reply, by_extension, data, links, prose, script, scripted

CARS = {"audi": {"a3": [2019, 2020], "a4": [2018]}, "fiat": {"uno": [1990, 1991], "tipo": [2017, 2021]}}
MENUS = scripted(
    """const fill=(menu,items)=>{$(menu).disabled=false;$(menu).innerHTML='<option value="">-'+items.map(i=>'<option>'+i).join('')},
    chosen=n=>['#make','#model','#year'].slice(0,n).map(menu=>$(menu).value).join('/');
    $('#make').onchange=()=>get(chosen(1)).then(items=>fill('#model',items));
    $('#model').onchange=()=>get(chosen(2)).then(items=>fill('#year',items));
    $('#year').onchange=()=>get(chosen(3)).then(price=>$('output').textContent=price)""",
    "<select id=make><option value=''>-<option>audi<option>fiat</select>"
    "<select id=model disabled></select><select id=year disabled></select><output></output>",
)


def cars(hit):
    make, model, year, *_ = [*hit.path[1:].removesuffix(".json").split("/"), None, None]
    if make in CARS:
        return data(f"{make} {model} {year}" if year else list(CARS[make][model] if model else CARS[make]))
    return None


def loaded(site):
    return {path[1:].removesuffix(".json") for path in site.paths if path.endswith(".json")}


def test_every_combination_of_three_dependent_menus_replays(serve, browse, library, tab, archive):
    site = serve({"/": MENUS, "*": cars})
    browse(site.url)
    site.stop()
    address = library()
    page = content(tab)
    for make, models in CARS.items():
        for model, years in models.items():
            for year in years:
                # Load the page again, or a menu could still hold the last round's options.
                tab.goto(f"{address}/web/{site.url}")
                for menu, choice in (("#make", make), ("#model", model), ("#year", str(year))):
                    page.locator(menu).select_option(choice)
                page.get_by_text(f"{make} {model} {year}").wait_for()
    tab.goto(address + "/pages")
    tab.get_by_role("link", name="actions").click()
    expect(tab.locator(".graph")).to_contain_text("choose 2021 in year")
    assert not verify(archive, [site.url]).is_broken


def test_a_menu_is_awaited_that_is_filled_from_a_large_answer(serve, browse):
    padded = Reply('["a3"]' + " " * 30_000_000, "application/json")
    site = serve({"/": MENUS, "/audi.json": padded, "*": cars})
    browse(site.url)
    assert {"audi/a3/2019", "audi/a3/2020"} < loaded(site)


FRAMEWORKS = {
    "jquery": (
        ["jquery"],
        "<ul><li class=tab>a<li class=tab>b</ul>",
        "jQuery(document).on('click','.tab',function(){get(this.textContent)})",
    ),
    "react": (
        ["react", "react-dom"],
        "<div id=app></div>",
        """const h=React.createElement,App=()=>{const [open,set]=React.useState(false);
        return h('div',null,h('span',{onClick:()=>{get('a');set(true)}},'Open'),
        open&&h('select',{onChange:e=>get(e.target.value)},h('option',{value:''},'-'),h('option',null,'b')))};
        ReactDOM.createRoot($('#app')).render(h(App))""",
    ),
    "vue": (
        ["vue"],
        """<div id=app><p @click="open=true;get('a')">Open</p><p v-if=open @dblclick="get('b')">In</p></div>""",
        "Vue.createApp({data:()=>({open:false}),methods:{get}}).mount('#app')",
    ),
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_controls_are_found_under_real_libraries(serve, browse, name):
    libraries, body, source = FRAMEWORKS[name]
    body += "".join(f"<script src=/{each}.js></script>" for each in libraries)
    routes = {f"/{each}.js": script(source_of(each)) for each in libraries}
    site = serve({"/": scripted(source, body), **routes, "*": by_extension})
    browse(site.url)
    assert loaded(site) == {"a", "b"}


CONTROLS = {
    "menu that CSS opens": (
        "<style>li ul{display:none}li:hover ul{display:block}</style><ul><li>Menu<ul><li><b>Sub</b></ul></ul>",
        "$('b').onclick=()=>get('a')",
        {"a"},
    ),
    "menus that combine": (
        "<select id=a><option>1<option>2</select><select id=b><option>x<option>y</select>",
        "onchange=()=>get($('#a').value+$('#b').value)",
        {"1x", "1y", "2x", "2y"},
    ),
    "menus and a button": (
        "<div><select id=a><option>1<option>2</select><select id=b><option>x<option>y</select><button>Go</button></div>",
        "$('button').onclick=()=>get($('#a').value+$('#b').value)",
        {"1x", "1y", "2x", "2y"},
    ),
    "dialog": (
        "<button id=o>Open</button><dialog><button id=i>In</button></dialog><button id=z>Other</button>",
        "$('#o').onclick=()=>$('dialog').showModal();$('#i').onclick=()=>get('a');$('#z').onclick=()=>get('b')",
        {"a", "b"},
    ),
    "popover": (
        "<button popovertarget=p>Open</button><div popover id=p><b>In</b></div>",
        "$('b').onclick=()=>get('a')",
        {"a"},
    ),
    "box that CSS opens": (
        "<style>#t:not(:checked)~div{display:none}</style><input type=checkbox id=t hidden><label for=t>Show</label><div><b>In</b></div>",
        "$('b').onclick=()=>get('a')",
        {"a"},
    ),
    "revealed and lazy": (
        "<button>Open</button>",
        "$('button').onclick=()=>{$('button').remove();document.body.insertAdjacentHTML('beforeend','<div style=height:3000px></div><p>x');new IntersectionObserver(e=>e[0].isIntersecting&&get('a')).observe($('p'))}",
        {"a"},
    ),
    "revealed and lazy, on a page that is slow to paint": (
        "<button>Open</button>"
        + "<section style='position:fixed;inset:0;pointer-events:none;backdrop-filter:blur(3px)'></section>"
        * 15,
        "$('button').onclick=()=>{$('button').remove();document.body.insertAdjacentHTML('beforeend','<div style=height:3000px></div><p>x');new IntersectionObserver(e=>e[0].isIntersecting&&setTimeout(get,700,'a')).observe($('p'))}",
        {"a"},
    ),
    "a long lazy gallery revealed": (
        "<button>Open</button>",
        "$('button').onclick=()=>{$('button').remove();const seen=new IntersectionObserver(all=>all.forEach(e=>e.isIntersecting&&e.target.id%20==0&&get(e.target.id)));for(let id=1;id<=240;id++)seen.observe(document.body.appendChild(Object.assign(document.createElement('p'),{id,style:'height:200px'})))}",
        {str(n) for n in range(20, 241, 20)},
    ),
    "accordion": (
        "".join(f"<h3>T{n}</h3><div hidden><b id=b{n}>In</b></div>" for n in range(3)),
        "document.querySelectorAll('h3').forEach(h=>h.onclick=()=>{document.querySelectorAll('div').forEach(d=>d.hidden=d!=h.nextSibling)});document.querySelectorAll('b').forEach(b=>b.onclick=()=>get(b.id))",
        {"b0", "b1", "b2"},
    ),
    "focus": ("<input>", "$('input').onfocus=()=>get('a')", {"a"}),
    "pointer moves": ("<p>x", "$('p').onmousemove=()=>get('a')", {"a"}),
    "asks first": ("<b>Tidy</b>", "$('b').onclick=()=>confirm('sure')&&get('bad')", set()),
    "hover": ("<p>Menu", "$('p').onmouseenter=()=>get('a')", {"a"}),
    "keys": ("", "let n=0;onkeydown=e=>e.key=='ArrowRight'&&n<3&&get(++n)", {"1", "2", "3"}),
    "slider": (
        "<input type=range min=1 max=3>",
        "$('input').oninput=e=>get(e.target.value)",
        {"1", "2", "3"},
    ),
    "drag": (
        "<p>Pull",
        "let x;$('p').onmousedown=e=>x=e.clientX;onmousemove=e=>{e.buttons&&e.clientX>x+99&&get('a')}",
        {"a"},
    ),
    "late": ("<button>Go</button>", "$('button').onclick=()=>setTimeout(()=>get('a'),4000)", {"a"}),
    "shadow": (
        "<div></div>",
        "const r=$('div').attachShadow({mode:'closed'});r.innerHTML='<b>Go</b>';r.firstChild.onclick=()=>get('a')",
        {"a"},
    ),
    "one way": (
        "<div><button>a</button><button>b</button></div>",
        "$('div').onclick=e=>{e.target.matches('button')&&get(e.target.textContent);$('div').remove()}",
        {"a", "b"},
    ),
    "consent": (
        "<p>Go</p><div style='position:fixed;inset:0'>We use cookies <button id=yes>Accept</button>"
        "<button id=no>Reject all</button></div>",
        "$('p').onclick=()=>get('a');$('div').onclick=e=>{get(e.target.id);$('div').remove()}",
        {"a", "no", "yes"},
    ),
    "search": (
        "<h1>Tables</h1><input type=search>",
        "$('input').onchange=e=>get(e.target.value)",
        {"tables"},
    ),
}


@pytest.mark.parametrize("name", CONTROLS)
def test_each_kind_of_control_is_worked(serve, browse, name):
    body, source, expected = CONTROLS[name]
    site = serve({"/": scripted(source, body), "*": by_extension})
    browse(site.url)
    assert loaded(site) == expected


def test_places_that_buttons_lead_to_are_crawled(serve, browse):
    source = "$('b').onclick=()=>location='/a'+'.html';$('i').onclick=()=>open('/b'+'.html')"
    site = serve({"/": scripted(source, "<b>One</b> <i>Two</i>"), "*": by_extension})
    browse(site.url)
    assert sorted(site.paths) == ["/", "/a.html", "/b.html"]


def test_a_control_that_brings_nothing_is_given_up_across_a_site(serve, browse, archive):
    pages = [f"/{n}" for n in range(8)]
    page = scripted("$('b').onclick=()=>$('b').classList.toggle('open')", "<b>Menu</b>" + links(*pages))
    site = serve({"*": page})
    browse(site.url, browser="always")
    with Archive(archive) as opened:
        assert 1 <= sum(stored_graph(opened, site.origin + path) is not None for path in ["/", *pages]) <= 4


def test_a_kind_of_control_that_has_paid_off_is_tried_on_every_page_and_after_resuming(serve, browse):
    def page(hit):
        n = int(hit.path[1:] or 0)
        source = (
            f"const pays={int(n in (0, 5))};"
            + "$('b').onclick=()=>{$('b').title+='.';pays&&show('i'+location.pathname.slice(1))}"
        )
        return scripted(source, "<b>Next</b>" + links(*[f"/{n + 1}"] * (n < 5)))

    site = serve({"*": lambda hit: by_extension(hit) or page(hit) if "txt" not in hit.path else None})
    assert not browse(site.url, browser="always", max_pages=1).is_complete
    browse(site.url, browser="always")
    assert [path for path in site.paths if path.endswith(".png")] == ["/i.png", "/i5.png"]


def test_exploring_can_be_turned_off(serve, browse):
    site = serve({"/": MENUS, "*": cars})
    browse(site.url, explore="off")
    assert site.paths == ["/"]


def test_actions_change_nothing_even_late(serve, browse, problems):
    sends = {
        "put": "{method:'PUT'}",
        "paged-delete": "{method:'POST',body:'action=delete&page=2'}",
        "override": "{method:'POST',body:'page=2',headers:{'X-HTTP-Method-Override':'delete'}}",
        "answer": "{method:'POST',body:'answer=1'}",
        "mutation": "{method:'POST',body:JSON.stringify({query:'mutation{like}'})}",
        "allowed": "{method:'POST',body:'answer=1'}",
        "rows": "{method:'POST',body:'page=2'}",
    }
    body = "".join(f"<button id={name}>Next</button>" for name in sends)
    body += "<b>Bye</b><form method=post action=/order><i onclick='parentNode.submit()'>Go</i></form>"
    source = "".join(
        f"$('#{name}').onclick=()=>setTimeout(()=>get('{name}',{how}),3000);" for name, how in sends.items()
    )
    site = serve({"/": scripted(source + "$('b').onclick=()=>fetch('/logout')", body), "*": by_extension})
    browse(site.url, allow_post="allowed")
    assert sorted(site.paths) == ["/", "/allowed.json", "/rows.json"]
    held = {url.removeprefix(site.url) for url, (state, _) in problems().items() if state == "skipped"}
    posts = {"paged-delete.json", "answer.json", "override.json", "mutation.json", "order"}
    assert held == {"put.json#PUT", "logout", *(f"{each}#POST" for each in posts)}


def test_an_opaque_load_more_goes_out_and_the_like_at_its_address_does_not(serve, browse, archive):
    # The like is put off until the next request, which is the worst case.
    source = """let n=0,later=[];const call=(f,a)=>get('fn',{method:'POST',body:JSON.stringify([a]),headers:{'X-Fn':f}});
    $('#like').onclick=()=>call('e1',1);$('#thanks').onclick=()=>later.push(()=>call('e2',7));
    $('#more').onclick=()=>{later.splice(0).map(f=>f());call('f9',++n).then(()=>{show('row'+n);if(n==3)$('#more').remove()})}"""
    body = "<button id=like>Like</button><button id=thanks>This helped</button><button id=more>Load more</button>"
    site = serve({"/": scripted(source, body), "*": by_extension})
    report = browse(site.url).report
    posts = [(hit.headers["X-Fn"], hit.body) for hit in site.hits if hit.method == "POST"]
    assert posts == [("f9", b"[1]"), ("f9", b"[2]"), ("f9", b"[3]")]
    assert "/row3.png" in site.paths
    assert report.sent == {"POST": 3}
    for more in ([], ["--show", "sent"]):
        listed = printed_by("status", "-a", archive, *more)
        assert len(re.findall(rf"POST +{site.url}fn.json +click Load more +{site.url}", listed)) == 3


def test_tabs_page_numbers_and_scrolling_may_post(serve, browse):
    source = """const call=n=>get(n,{method:'POST',body:'x1'});
    for(const e of document.querySelectorAll('[data-n]'))e.onclick=()=>call(e.dataset.n);
    new IntersectionObserver(([e])=>e.isIntersecting&&call('scrolled')).observe($('hr'))"""
    body = """<ul class=nav-tabs><li><a data-n=tab>Reviews</a></ul><p class=stars><b data-n=stars>4</b>
    <nav aria-label=Pagination><ul><li><b data-n=number>2</b></ul></nav><p style=height:3000px><hr>"""
    site = serve({"/": scripted(source, body), "*": by_extension})
    browse(site.url)
    assert loaded(site) == {"tab", "number", "scrolled"}


def test_a_tree_s_branch_may_post_and_a_sign_that_adds_to_it_may_not(serve, browse):
    body = "<ul role=tree><li role=treeitem><button id=a>+</button> Waders <button id=b>+</button></ul>"
    source = (
        "for (const n of 'ab') $('#' + n).onclick = () => fetch('/ajax', {method: 'POST', body: 'call=' + n})"
    )
    site = serve({"/": scripted(source, body), "/ajax": "<li>Knot"})
    browse(site.url)
    assert {hit.body for hit in site.hits_of("/ajax")} == {b"call=a"}


def test_verify_repeats_the_actions(serve, browse, archive):
    site = serve({"/": MENUS, "*": cars})
    browse(site.url)
    with Archive(archive) as opened, opened.catalog.write() as connection:
        connection.exec_driver_sql("DELETE FROM captures WHERE url LIKE '%/tipo/2021.json'")
    (page,) = verify(archive, [site.url]).pages
    assert page.missing == [site.url + "fiat/tipo/2021.json"]


def test_menus_of_get_forms_are_expanded_without_a_browser(serve, crawl):
    form = """<form action=/prices><select name=m><option>a b<option value=2>Two</select>
    <input type=radio name=f value=x><input type=radio name=f value=y><button>Show</button></form>
    <form method=post action=/order><select name=m><option>1</select></form>"""
    site = serve({"*": form})
    crawl(site.url)
    assert set(site.paths) == {"/", *(f"/prices?m={m}&f={f}" for m, f in product(["a+b", "2"], "xy"))}


def test_too_many_combinations_are_cut_and_reported(serve, crawl, problems):
    options = "".join(f"<option>{n}" for n in range(10))
    site = serve({"*": "<form action=/p>" + "".join(f"<select name={n}>{options}</select>" for n in "abc")})
    crawl(site.url)
    assert len(site.paths) == 1 + 28
    assert "combinations" in problems()[site.url + "p#form"][1]


def test_a_search_form_is_submitted_once(serve, crawl):
    form = "<title>Tables</title><form action=/find><input name=q></form>"
    site = serve({"/find": form + links("/find?q=tables&page=2", "/hit"), "*": form + links("/a", "/b")})
    crawl(site.url)
    assert sorted(site.paths) == ["/", "/a", "/b", "/find?q=tables", "/hit"]


def test_a_search_that_a_script_does_works_for_any_words(serve, browse, library, tab, archive):
    results = scripted("get('index').then(i=>$('p').textContent=i.of+location.search)", "<p>")
    site = serve(
        {
            "/": "<title>Tables</title><form action=/find><input name=q></form>",
            "/find": results,
            "*": by_extension,
        }
    )
    browse(site.url)
    tab.goto(f"{library()}/web/{site.url}find?q=other")
    content(tab).get_by_text("/index.json?q=other").wait_for()
    with Archive(archive) as opened:
        (proof,) = opened.captures(Selection(url="urn:ignores-query"))
        assert json.loads(opened.document(proof).content)["field"] == "q"


@pytest.mark.usefixtures("browse")
def test_inspect_lists_controls_without_working_them(serve):
    site = serve({"/": MENUS, "*": cars})
    rendering = inspect(site.url, Settings())
    (control,) = rendering.controls
    assert (control.label, control.handlers[0][0], site.paths) == ("make", "change", ["/"])
    assert rendering.screenshot.startswith(b"\x89PNG")


def test_an_endless_control_leaves_the_others_their_share_and_then_goes_on(serve, browse, monkeypatch):
    monkeypatch.setitem(BOUNDS, "normal", BOUNDS["normal"]._replace(actions=40))
    source = "let n=0;$('button').onclick=()=>get('more'+ ++n);for(const b of document.querySelectorAll('b'))b.onclick=()=>{get(b.id);document.body.textContent=''}"
    site = serve(
        {"/": scripted(source, "<button>More</button><b id=one>One</b><b id=two>Two</b>"), "*": by_extension}
    )
    browse(site.url)
    assert {"one", "two", "more20"} <= loaded(site)


def test_the_results_of_a_search_as_you_type_are_no_pages_of_their_own(serve, browse):
    source = "$('input').oninput=({target:{value}})=>$('ul').innerHTML=`<a href='/b?mark=${value}'>b</a><a href='/item?id=7'>7</a>`"
    page = lambda hit: scripted(source, "<input type=search><ul></ul>" + prose(hit.path) + links("/a", "/b"))  # noqa: E731
    site = serve({"/robots.txt": "", "*": page})
    browse(site.url)
    assert (sum("mark=" in path for path in site.paths), "/item?id=7" in site.paths) == (1, True)
