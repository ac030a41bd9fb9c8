"""The forms of a page, with what each field would send."""

from dataclasses import replace
from itertools import islice

from crawler.model.document import Form, FormField
from crawler.parse.html.text import collapse
from crawler.parse.html.tree import Element
from crawler.rules.encodings import encoding_named
from crawler.rules.urls import resolve, without_session

MAX_FORMS = 50
MAX_CONTROLS = 2000  # of one page
MAX_OPTIONS = 2000  # of one select
MAX_OPTIONS_OF_A_PAGE = 50_000
CONTROL_TAGS = ("input", "select", "textarea", "button")

_MAX_VALUE_CHARS = 8000
_INPUT_TYPES = frozenset(
    "hidden text search tel url email password date month week time datetime-local number range color "  # noqa: SIM905
    "checkbox radio file submit image reset button".split()
)


def read_forms(root: Element, elements: list[Element], url: str, base: str, encoding: str) -> list[Form]:
    controls: dict[Element | None, list[Element]] = {element: [] for element in elements[:MAX_FORMS]}
    by_id = {element.get("id"): element for element in reversed(elements[:MAX_FORMS])}
    for control in islice(root.iter(*CONTROL_TAGS), MAX_CONTROLS):
        named = control.get("form")
        owner = by_id.get(named) if named else next(control.iterancestors("form"), None)
        if owner in controls and control.get("disabled") is None:
            controls[owner].append(control)
    forms = []
    room = MAX_OPTIONS_OF_A_PAGE
    for element in elements[:MAX_FORMS]:
        method = element.get("method", "").lower()
        written = element.get("action")
        action = resolve(base, written, encoding) if written else url
        if action is None or method == "dialog":
            continue
        fields = _fields(controls[element], method == "post", room)
        room -= sum(len(field.options) for field in fields)
        accepted = map(encoding_named, element.get("accept-charset", "")[:200].replace(",", " ").split())
        charset = next(filter(None, accepted), encoding)
        forms.append(Form(without_session(action), "post" if method == "post" else "get", fields, charset))
    return list(dict.fromkeys(forms))


def _fields(controls: list[Element], is_post: bool, room: int) -> tuple[FormField, ...]:
    fields: list[FormField] = []
    radio_groups: dict[str, int] = {}
    has_button = False
    for control in controls:
        name, kind = control.get("name", "")[:_MAX_VALUE_CHARS], _type(control)
        value = control.get("value", "on" if kind in ("radio", "checkbox") else "")[:_MAX_VALUE_CHARS]
        default = None if kind in ("radio", "checkbox") and control.get("checked") is None else value
        if kind in ("submit", "image"):
            # Enter presses the first button, and only that one is sent.
            default, has_button = None if has_button or kind == "image" else value, True
        if (not name and kind != "password") or kind in ("reset", "button"):
            continue
        if kind == "select":
            fields.append(_select(control, name, min(room, MAX_OPTIONS)))
            room -= len(fields[-1].options)
        elif kind == "textarea":
            fields.append(FormField(name, kind, (control.text or "")[:_MAX_VALUE_CHARS].removeprefix("\n")))
        elif kind == "radio" and name in radio_groups:
            group = fields[radio_groups[name]]
            checked = group.default if default is None else default
            fields[radio_groups[name]] = replace(group, default=checked, options=(*group.options, value))
        elif kind == "radio":
            radio_groups[name] = len(fields)
            fields.append(FormField(name, kind, default, (value,)))
        else:
            # These hold passwords and CSRF tokens, which must not reach a row.
            is_secret = kind == "password" or (kind == "hidden" and is_post)
            fields.append(FormField(name, kind, None if is_secret else default))
    return tuple(fields)


def _type(control: Element) -> str:
    tag, written = str(control.tag), control.get("type", "").lower()
    if tag == "input":
        return written if written in _INPUT_TYPES else "text"
    if tag == "button":
        return written if written in ("reset", "button") else "submit"
    return tag


def _select(control: Element, name: str, limit: int) -> FormField:
    values = []
    default = None
    has_selection = control.get("multiple") is not None  # otherwise the first option is preselected
    for option in islice(control.iter("option"), max(limit, 0)):
        value = option.get("value", collapse(option.text) or "")[:_MAX_VALUE_CHARS]
        is_enabled = option.get("disabled") is None
        if is_enabled:
            values.append(value)
        if option.get("selected") is not None or (is_enabled and not has_selection):
            default, has_selection = value if is_enabled else None, True
    return FormField(name, "select", default, tuple(values))
