"""The words by which addresses, fields and labels are judged, in the web's commonest languages."""

import re

_LOGGING_OUT = """
    log ?(?:out|off)|sign ?(?:out|off)|end session|abmelden|abmeldung|ausloggen|d[ée]connexion
    (?:se )?d[ée]connecter|cerrar sesi[oó]n|desconectar|salir|sair|esci|disconnetti|uitloggen|afmelden
    logga ut|wyloguj|çıkış|cikis|выход|выйти|退出(?:登录)?|登出|注销
    ログアウト|로그아웃
"""  # noqa: RUF001
_DELETING = """
    delete|del|remove|destroy|trash|erase|purge|discard|revoke|deactivate|l[öo]e?schen|entfernen
    supprimer|effacer|eliminar|borrar|excluir|apagar|remover|elimina|cancella|verwijder(?:en)?|radera
    usu[ńn]|smazat|poista|sil|удалить|udalit|删除|刪除|削除|삭제
"""
_ACTING = """
    un ?subscribe|opt ?out|add ?(?:to)? ?(?:cart|basket|bag|wishlist|compare)|(?:cart|basket) add|buy now
    (?:up|down|un)?vote|(?:un|dis)?like|(?:un)?follow|(?:un)?favou?rite|subscribe|approve|cancel
    mark (?:all )?(?:as )?read|abbestellen|in den warenkorb|d[ée]sabonner|d[ée]sinscri\\w+|ajouter au panier
    darse de baja|a[ñn]adir al carrito|отписаться|退订|加入购物车|配信停止
    カートに入れる
"""
_EDITING = """
    (?:ve ?)?edit(?:ing)?|modify|compose|bearbeiten|modifier|[ée]diter|editar|modifica|bewerk(?:en)?|redigera
    edytuj|upravit|muokkaa|düzenle|редактировать|править|编辑|編輯|編集|편집
"""
_CREATING = "add|create|new|change|reply|erstellen|hinzuf[üu]e?gen|ajouter|cr[ée]er|a[ñn]adir|crear"
_CHANGING = """
    add|create|new|insert|save|store|update|edit|set|put|patch|write|send|submit|publish|upload|reply
    rate|flag|toggle|enable|disable|move|rename|reset|clear|mark|dismiss|hide|pin|star|share|invite|join
    leave|accept|reject|confirm|book|reserve|buy|pay|checkout|purchase|cart|basket|register|sign ?up
    log ?in|sign ?in|track|log|ban|block|mutation|mutate|increment|settings|preferences|prefs|speichern
    senden|[äa]e?ndern|hinzuf\\w+|bestellen|enregistrer|envoyer|ajouter|modifier|guardar|enviar|agregar
    salvar|salva|invia|opslaan|zapisz|сохранить|добавить|保存|添加|提交|feedback|rsvp|seen|consent
    complete|votes|likes|ratings|reactions|favou?rites|follows|bookmarks?|subscriptions
"""
_MANAGING = """
    (?:un)?(?:publish|block|lock|flag|pin|star|bookmark|mute|watch)|accept|reject|decline|toggle|hide|dismiss
    rollback|revert|restore|enable|disable|activate|ban|leave|mark (?:all )?(?:as )?(?:un)?read
"""
_CHANGING_FIELDS = """
    comment|message|body|content|text|e ?mail|password|qty|quantity|amount|rating|stars|liked|read
    enabled|done|answers?|choice|(?:was )?helpful|useful|going|attending|score|reaction|viewed|completed
"""
_READING = """
    get|list|load|loadmore|more|fetch|search|find|query|filter|lookup|browse|paginate|pagination|suggest
    autocomplete|suchen?|laden|recherche|chercher|buscar|cargar|cerca|zoeken
"""
_FURTHER = """
    more|next|prev|previous|older|newer|earlier|later|mehr|weitere?|n[äa]e?chste\\w?|zur[üu]ck|[äa]ltere|plus
    suivante?|pr[ée]c[ée]dente?|m[áa]s|mais|siguientes?|anterior|pr[óo]xim[ao]|altri|successiv[ao]|avanti|meer
    volgende|vorige|fler|nästa|więcej|następna|další|daha|ещ[её]|далее|дальше|больше
"""
_FURTHER_UNSPACED = "更多|下一[页頁]|上一[页頁]|もっと見|さらに表示|次へ|前へ|次のページ|더 ?보기|다음|이전"
_SHOWING = """
    load|show|view|see|display|browse|expand|search|find|(?:apply )?filters?|sort|anzeigen|zeigen?|laden
    suchen|voir|afficher|charger|rechercher|filtrer|ver|mostrar|cargar|carregar|buscar|filtrar|mostra|carica|cerca
    toon|laad|zoeken|visa|pokaż|показать|загрузить|найти
"""
_FILTERS = """
    filters?|facets?|sort(?:ing)?|order ?by|search|category|categories|tags?|make|model|brand|year|month
    pages?
"""


def _any_of(*lists: str) -> re.Pattern[str]:
    choices = "|".join(line.strip() for each in lists for line in each.strip().splitlines())
    return re.compile(rf"\b(?:{choices})\b")


LOGGING_OUT, DELETING, ACTING = map(_any_of, (_LOGGING_OUT, _DELETING, _ACTING))
EDITING, CREATING = _any_of(_EDITING), _any_of(_CREATING)
MANAGING = _any_of(_MANAGING)
"""What only a member can do."""
CHANGING = _any_of(_LOGGING_OUT, _DELETING, _ACTING, _CHANGING)
CHANGING_FIELD = re.compile(rf"{_any_of(_CHANGING_FIELDS).pattern}|(?:is )?{CHANGING.pattern}(?: \w+)?")
READING, FILTERING = _any_of(_READING), _any_of(_FILTERS)

_SHOW, _ON = _any_of(_SHOWING).pattern, _any_of(_FURTHER).pattern
READING_LABEL = re.compile(
    rf"(?:{_SHOW}|(?:read |go to |the |\d+ |en savoir )*{_ON}"
    r"|(?:first|last) page|(?:go to )?page \d+)(?: \w+){0,4}"
    rf"|(?:\w+ ){{1,2}}(?:anzeigen|laden)|page {_ON}|.{{0,6}}(?:{_FURTHER_UNSPACED}).{{0,6}}|loadmore"
)
RATING = _any_of("rate|rating|feedback|helpful")
NAMES_A_THING = _any_of(
    "new|store|book|settings|preferences|prefs|log|block|track|star|flag|rate|share|pin|reply|feedback",
    "votes|likes|ratings|reactions|favou?rites|follows|bookmarks|subscriptions|text|content|body|rating|stars",
)
"""Beside a reading verb, these say what is read."""
GIVING = _any_of("interest|support|love|appreciation|thanks|you")
"""Words with which "Show" or "See" changes something, as in "Show your support"."""

ALSO_A_NOUN = _any_of("del|trash|purge|sil|vote|like|follow|favou?rite|subscribe|cancel|salir|sair|выход")
"""These name pages as often as they name commands."""
COMMAND_TAIL = re.compile(
    r"(?: (?:this|it|me|my|all|up|down|now|from|of|the|here|item|post|comment|entry|page|message|file|photo"
    r"|account|user|cart|basket|list|topic|thread|order|newsletter|permanently))*"
)
"""What may follow a verb in a command. With any other word it may be a title."""
PLAINLY_ACTING = re.compile(r"unsub|cart|basket|opt-?out", re.IGNORECASE)
"""Verbs that mean an action even with no id beside them."""
OBJECT = re.compile(r"do|user|account|session|auth|wp|item|post|comment|cart|ajax|member|newsletter|confirm")
PROSE_FOLDER = re.compile(
    r"docs?|documentation|wiki|manual|reference|ref|guides?|tutorials?|help|faq|kb|blog|news|articles?|library"
    r"|commands|functions|methods|topics?|tags?|category|dictionary|words?|\d+(?:\.\w+)+|v\d+|latest|stable",
    re.IGNORECASE,
)
COMMAND_FIELD = re.compile(
    r"_?(?:(?:ve)?action|act|do|op|operation(?:name)?|cmd|command|task|method|intent|verb|func|aktion|accion|acao)",
    re.IGNORECASE,
)
ACTION_FIELD = re.compile(rf"{COMMAND_FIELD.pattern}|_?(?:mode|event)", re.IGNORECASE)
"""The last two may as well hold a name."""
ID_FIELD = re.compile(r"(?:\w*_)?id|\w*Id|\w*ID|p|pk|post|item|comment|msg|uid|pid|cid")
ACTION_TOKEN = re.compile(
    r"_?(?:wp)?_?nonce|_ajax_nonce|(?=\w*[cx]srf)\w*|_token|authenticity_token|sesskey|sectok"
    r"|form_?(?:key|token|hash)|security_?token|action_?token|__RequestVerificationToken",
    re.IGNORECASE,
)
ANY_TOKEN = re.compile(r"\w*token|auth|key|hash|sig(?:nature)?", re.IGNORECASE)
"""Beside a verb, these are action tokens too."""


def words_of(name: str) -> str:
    """In lower case, with a space between them however they were joined."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:300]).lower()))
