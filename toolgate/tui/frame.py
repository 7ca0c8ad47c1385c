"""The lines around the list: the banner, the status line and the keys."""

from collections.abc import Iterator

from rich.text import Text

from toolgate.core.text import count
from toolgate.tui.model import Mode, Model
from toolgate.tui.text import fit, hints, line, paragraphs, spread, wrap

_KEYS: dict[Mode, list[tuple[str, str]]] = {
    "list": [
        ("space", "off"),
        ("o", "on"),
        ("d", "demand"),
        ("/", "filter"),
        ("s", "sort"),
        ("p", "profile"),
        ("u", "undo"),
        ("enter", "fold"),
        ("z", "fold all"),
        ("t", "theme"),
        ("?", "help"),
        ("q", "quit"),
    ],
    "filter": [("enter", "go to the match"), ("escape", "clear")],
    "help": [("escape", "close")],
    "profiles": [("enter", "select"), ("s", "save as"), ("escape", "close")],
    "naming": [("enter", "save"), ("escape", "cancel")],
}
_FIRST_STEPS = {
    "toolgate connect": "find your agent hosts",
    "toolgate connect HOST": "enforce the gate in one",
    "toolgate server add NAME -- COMMAND": "add an MCP server",
}


def is_first_run(model: Model) -> bool:
    policy = model.outline.policy
    return bool(policy and not any(tool.is_real for tool in policy.tools.values()))


def banner_lines(model: Model, hosts: list[str] | None, width: int) -> Iterator[Text]:
    if model.problem:
        yield from paragraphs(width, model.problem[:2000])
        yield from wrap(width, ("The menu goes on as soon as that is mended.", "muted"))
    elif hosts:
        start = f"Start {' or '.join(hosts)} once, or add a server, and the tools appear here."
        yield from wrap(width, start)
    else:
        yield from wrap(width, "Connect a host from another shell, and its tools appear here.")
        yield line()
        for command, does in _FIRST_STEPS.items():
            yield line((f"  {command:<38}", "on"), (does, "muted"))


def status_lines(model: Model, width: int) -> Iterator[Text]:
    outline = model.outline
    if model.outcome.text:
        yield from wrap(width, model.outcome)
    elif model.mode == "filter" or outline.query:
        matches = sum(len(group.tools) for group in outline.groups)
        right = line((count(matches, "match", "matches") * bool(outline.query), "muted"))
        caret = ("▏" * (model.mode == "filter"), "accent")
        query = fit(outline.query, width - right.cell_len - 4)
        yield spread(line(("/ ", "title"), query, caret), right, width)
    else:
        yield line()


def key_lines(model: Model, width: int) -> Iterator[Text]:
    keys = _KEYS[model.mode]
    if model.mode == "list" and model.outline.query:
        keys = [*keys[:3], ("escape", "clear"), *keys[3:]]
    yield hints([(key.replace("escape", "esc"), does, key) for key, does in keys], width)
