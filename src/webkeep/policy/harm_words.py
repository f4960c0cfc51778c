"""The words by which `harm` judges addresses, fields and labels, in the web's commonest languages."""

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
    usu[ńn]|smazat|sil|удалить|udalit|删除|刪除|削除|삭제
"""
_ACTING = """
    un ?subscribe|opt ?out|add ?(?:to)? ?(?:cart|basket|bag|wishlist|compare)|(?:cart|basket) add|buy now
    (?:up|down|un)?vote|(?:un|dis)?like|(?:un)?follow|(?:un)?favou?rite|subscribe|approve|cancel
    mark (?:as )?read|abbestellen|in den warenkorb|d[ée]sabonner|d[ée]sinscri\\w+|ajouter au panier
    darse de baja|a[ñn]adir al carrito|отписаться|退订|加入购物车|配信停止
    カートに入れる
"""
_CHANGING = """
    add|create|new|insert|save|store|update|edit|set|put|patch|write|send|submit|publish|upload|reply
    rate|flag|toggle|enable|disable|move|rename|reset|clear|mark|dismiss|hide|pin|star|share|invite|join
    leave|accept|reject|confirm|book|reserve|buy|pay|checkout|purchase|cart|basket|register|sign ?up
    log ?in|sign ?in|track|log|ban|block|mutation|mutate|increment|settings|preferences|prefs|speichern
    senden|[äa]e?ndern|hinzuf\\w+|bestellen|enregistrer|envoyer|ajouter|modifier|guardar|enviar|agregar
    salvar|salva|invia|opslaan|zapisz|сохранить|добавить|保存|添加|提交
"""
_READING = """
    get|list|load|loadmore|more|fetch|read|search|find|query|filter|lookup|browse|show|view|page|paginate
    pagination|results|suggest|autocomplete|suchen?|laden|recherche|chercher|buscar|cargar|cerca|zoeken
"""
_READING_FIELDS = """
    (?:current |next |per )?page(?: ?(?:size|number|num|no|index|token))?|paged|offset|limit|skip|take
    cursor|start(?: index)?|after|before|continuation|sort(?: ?(?:by|order))?|order ?by
    filters?(?: \\w+)*|facets?|q|query|search(?: \\w+)?|keywords?|term|category|tag|make|model|brand|year
    month|seite|pagina|página|strona
"""
_CHANGING_FIELDS = """
    comment|message|body|content|text|e ?mail|password|qty|quantity|amount|rating|stars|liked|read
    enabled|done
"""


def _any_of(*lists: str, flags: int = 0) -> re.Pattern[str]:
    choices = "|".join(line.strip() for each in lists for line in each.strip().splitlines())
    return re.compile(rf"\b(?:{choices})\b", flags)


LOGGING_OUT, DELETING, ACTING = map(_any_of, (_LOGGING_OUT, _DELETING, _ACTING))
CHANGING = _any_of(_LOGGING_OUT, _DELETING, _ACTING, _CHANGING)
CHANGING_FIELD = re.compile(rf"{_any_of(_CHANGING_FIELDS).pattern}|(?:is )?{CHANGING.pattern}(?: \w+)?")
READING, READING_FIELD = _any_of(_READING), _any_of(_READING_FIELDS)

PLAINLY_ACTING = re.compile(r"unsub|cart|basket|opt-?out", re.IGNORECASE)
"""Verbs that mean an action even with no id beside them."""
OBJECT = re.compile(r"do|user|account|session|auth|wp|item|post|comment|cart|ajax|member|newsletter|confirm")
PROSE_FOLDER = re.compile(
    r"docs?|documentation|wiki|manual|reference|ref|guides?|tutorials?|help|faq|kb|blog|news|articles?|library"
    r"|commands|functions|methods|topics?|tags?|category|dictionary|words?|\d+(?:\.\w+)+|v\d+|latest|stable",
    re.IGNORECASE,
)
ACTION_FIELD = re.compile(
    r"_?(?:action|act|do|op|operation(?:name)?|cmd|command|task|method|mode|event|intent|verb|func|aktion|accion|acao)",
    re.IGNORECASE,
)
ACTION_TOKEN = re.compile(
    r"_?(?:wp)?_?nonce|_ajax_nonce|\w*[cx]srf\w*|_token|authenticity_token|sesskey|sectok|form_?(?:key|token|hash)"
    r"|security_?token|action_?token|__RequestVerificationToken",
    re.IGNORECASE,
)
