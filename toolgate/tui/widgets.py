"""Widgets that draw only the lines in view. They hold no state of the menu's, and take no keys."""

from collections.abc import Callable, Iterable
from itertools import islice

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from toolgate.tui.outline import Outline
from toolgate.tui.table import Columns, heading, row_line
from toolgate.tui.text import line
from toolgate.tui.theme import console

Draw = Callable[[int], Iterable[Text]]  # takes the width


def _strip(widget: Widget, text: Text, width: int) -> Strip:
    roles = console(widget.app.current_theme.dark)
    style = widget.rich_style + roles.get_style(text.style or "none")
    return Strip(text.render(roles)).adjust_cell_length(width).apply_style(style)


class Lines(Widget):
    """As tall as what it draws."""

    def __init__(self, draw: Draw, id: str) -> None:
        super().__init__(id=id)
        self._draw, self._lines, self._width = draw, list[Text](), 0

    def redraw(self) -> None:
        height, self._lines = len(self._lines), list(self._draw(self._width or 80))
        self.refresh(layout=len(self._lines) != height)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width != self._width:
            self._lines, self._width = list(self._draw(width)), width
        return len(self._lines)

    def render_line(self, y: int) -> Strip:
        return _strip(self, self._lines[y] if y < len(self._lines) else line(), self.size.width)


class Pane(ScrollView, can_focus=False):
    """Scrolling lines, drawn a little ahead of the view so that a long text costs no more."""

    def __init__(self, draw: Draw, id: str) -> None:
        super().__init__(id=id)
        self._draw, self._lines, self._rest = draw, list[Text](), iter(list[Text]())

    def redraw(self, top: bool = False) -> None:
        if top:
            self.scroll_to(y=0, animate=False)
        self._lines, self._rest = [], iter(self._draw(self.scrollable_content_region.width - 1))
        self._draw_ahead()
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._draw_ahead()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        return _strip(self, self._lines[y] if y < len(self._lines) else line(), self.size.width)

    def _draw_ahead(self) -> None:
        wanted = self.scroll_offset.y + 2 * self.app.size.height
        self._lines += islice(self._rest, max(wanted - len(self._lines), 0))
        self.virtual_size = Size(0, len(self._lines))


class ToolList(ScrollView, can_focus=False):
    """The outline's rows, under a heading that stays in place."""

    class Clicked(Message):
        def __init__(self, index: int, on_state: bool) -> None:
            super().__init__()
            self.index, self.on_state = index, on_state

    def __init__(self, outline: Outline, id: str) -> None:
        super().__init__(id=id)
        self._outline, self._cursor = outline, 0

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def redraw(self) -> None:
        self.virtual_size = Size(0, len(self._outline.rows) + 1)
        self.refresh()

    def show_cursor(self) -> None:
        """Scroll so that the cursor and a row on either side of it are in view."""
        cursor, top = self._outline.cursor, self.scroll_offset.y
        margin = min(2, (self.page - 1) // 2)
        top = min(max(top, cursor + margin + 1 - self.page), cursor - margin)
        self.scroll_to(y=max(top, 0), animate=False, force=True)
        for index in (self._cursor, cursor):
            self.refresh(Region(0, index + 1 - self.scroll_offset.y, self.size.width, 1))
        self._cursor = cursor

    def on_resize(self) -> None:
        self.show_cursor()

    def render_line(self, y: int) -> Strip:
        outline, width = self._outline, self.scrollable_content_region.width
        index, text = y - 1 + self.scroll_offset.y, line()
        if y == 0:
            text = heading(outline, Columns(width))
        elif index < len(outline.rows):
            text = row_line(outline, index, Columns(width))
        elif y == 2 and not outline.rows and outline.query:
            text = line(("     No tool matches. Esc clears the filter.", "muted"))
        return _strip(self, text, width)

    def on_click(self, event: events.Click) -> None:
        at, rows = event.get_content_offset(self), self._outline.rows
        if at and at.y and (index := at.y - 1 + self.scroll_offset.y) < len(rows):
            columns = Columns(self.scrollable_content_region.width)
            self.post_message(self.Clicked(index, columns.switches(at.x, rows[index])))
