"""The ids of servers' tasks, as the client sees them. No I/O."""

from collections.abc import Callable

from toolgate.protocol.messages import Fields, plain, table

_RELATED = "io.modelcontextprotocol/related-task"
_NAMING = frozenset(("task", "tasks", "taskId", "_meta"))  # the keys under which an id may stand


class TaskIds:
    """Translates the ids of tasks between the servers and the client.

    Two servers may use the same id, so each id gets its server's name in front. That is all a later
    gateway needs to find the task. If `only` gives the label of a single server, ids are unchanged.
    """

    def __init__(self, only: Callable[[], str | None]) -> None:
        self._only = only

    def owner(self, shown: object) -> tuple[str, str]:
        """Return the label of a task's server, and that server's id for it."""
        if label := self._only():
            return label, str(shown)
        label, _, own = str(shown).partition("/")
        return label, own

    def shown(self, label: str, message: Fields) -> Fields:
        """Translate the task ids in a server's result or notification for the client."""
        if _NAMING.isdisjoint(message) or self._only():
            return message

        def renamed(task: Fields) -> Fields:
            return _with_id(task, lambda own: f"{label}/{own}")

        message = self.shown_in_meta(label, renamed(message))
        if "task" in message and isinstance(task := plain(message["task"]), dict):
            message = message | {"task": renamed(task)}
        if "tasks" in message and isinstance(tasks := plain(message["tasks"]), list):
            message = message | {"tasks": [renamed(table(task)) for task in tasks]}
        return message

    def shown_in_meta(self, label: str, message: Fields) -> Fields:
        """Rename only the task in `_meta`, since a server's request may name the client's tasks."""
        return self._related(message, lambda own: f"{label}/{own}")

    def own_in_meta(self, label: str, message: Fields) -> Fields:
        """Do the reverse of `shown_in_meta`."""
        return self._related(message, lambda shown: shown.removeprefix(f"{label}/"))

    def _related(self, message: Fields, rename: Callable[[str], str]) -> Fields:
        meta = table(plain(message["_meta"])) if "_meta" in message else {}
        if _RELATED not in meta or self._only():
            return message
        return message | {"_meta": meta | {_RELATED: _with_id(table(meta[_RELATED]), rename)}}


def _with_id(task: Fields, rename: Callable[[str], str]) -> Fields:
    return task | {"taskId": rename(str(plain(task["taskId"])))} if "taskId" in task else task
