"""The lines around the list: the banner, the status line and the keys."""

from collections.abc import Iterator

from rich.text import Text

from toolgate.core.text import count
from toolgate.tui.model import Mode, Model
from toolgate.tui.text import button, fit, hints, line, paragraphs, spread, wrap

_KEYS: dict[Mode, list[tuple[str, str]]] = {
    "list": [
        ("space", "off"),
        ("o", "on"),
        ("d", "demand"),
        ("enter", "fold"),
        ("/", "filter"),
        ("u", "undo"),
        ("f", "state"),
        ("s", "sort"),
        ("p", "profile"),
        ("z", "fold all"),
        ("t", "theme"),
        ("?", "help"),
        ("q", "quit"),
    ],
    "filter": [("enter", "go to the match"), ("escape", "clear")],
    "help": [("j", "down"), ("k", "up"), ("escape", "close")],
    "changes": [("a", "accept all"), ("j", "down"), ("k", "up"), ("escape", "close")],
    "profiles": [("enter", "select"), ("s", "save as"), ("escape", "close")],
    "naming": [("enter", "save"), ("escape", "cancel")],
}
_OFFER = {
    "S": ("scan", "see what your agents' tools cost; it changes no setting"),
    "C": ("connect", "enforce the gate in every agent that is found"),
}


def banner_title(model: Model) -> str:
    """Return the banner's title. It is empty while there is no banner."""
    scope = model.outline.scope
    if model.problem or not scope:
        return "Can't use the rules"
    if not any(tool.is_real for tool in scope.everything.tools.values()):
        return "No tools yet"
    offers = scope.found and model.enforcers == [] and not model.offer_is_closed
    is_connected = any(host.connected for host in scope.found)
    return "Nothing is connected" if offers and not is_connected else ""


def banner_lines(model: Model, width: int) -> Iterator[Text]:
    scope = model.outline.scope
    if model.problem:
        yield from paragraphs(width, model.problem[:2000])
        yield from wrap(width, ("The menu goes on as soon as that is fixed.", "muted"))
    elif model.enforcers:
        hosts = " or ".join(model.enforcers)
        yield from wrap(width, f"Start {hosts} once, or add a server, and the tools appear here.")
    else:
        for key, (name, does) in _OFFER.items():
            yield button(key, (key, "title"), f" {name:<9}", (does, "muted"))
        if not (scope and scope.found):
            add = "toolgate server add NAME -- COMMAND"
            yield from wrap(width, ("Or add an MCP server: ", "muted"), (add, "on"))


def status_lines(model: Model, width: int) -> Iterator[Text]:
    outline = model.outline
    if model.outcome.text:
        yield from wrap(width, model.outcome)
    elif model.mode == "filter" or outline.is_filtered:
        matches = sum(len(group.tools) for group in outline.groups)
        right = line((count(matches, "match", "matches") if outline.is_filtered else "", "muted"))
        only = line(("Only ", "muted"), (outline.only, outline.only), "  ")
        left = only if outline.only else line()
        if model.mode == "filter" or outline.query:
            query = fit(outline.query, width - left.cell_len - right.cell_len - 4)
            left = line(
                left, ("/ ", "title"), query, ("▏" if model.mode == "filter" else "", "accent")
            )
        yield spread(left, right, width)
    else:
        yield line()


def key_lines(model: Model, width: int) -> Iterator[Text]:
    keys, scope = _KEYS[model.mode], model.outline.scope
    if model.mode == "list":
        timely = [("escape", "clear")] if model.outline.is_filtered else []
        timely += [("tab", "host")] if scope and len(scope.tabs) > 1 else []
        if model.enforcers == [] and not banner_title(model):
            timely += [(key, name) for key, (name, _) in _OFFER.items()]
        keys = [*keys[:3], *timely, *keys[3:]]
    yield hints([(key.replace("escape", "esc"), does, key) for key, does in keys], width)
