"""Widgets that draw only the lines in view. They hold no state of the menu's, and take no keys."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, zip_longest

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from toolgate.tui.outline import Outline
from toolgate.tui.table import Columns, heading, row_line
from toolgate.tui.text import line
from toolgate.tui.theme import console

LINES_AHEAD = 20

Draw = Callable[[int], Iterable[Text]]  # takes the width


class _Canvas(Widget, can_focus=False):
    """Repaints only the lines that have changed."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._shown: list[Text] = []
        self._look: tuple[Console, Style] | None = None

    def in_view(self) -> list[Text]:
        raise NotImplementedError

    def repaint(self) -> None:
        before, self._shown = self._shown, self.in_view()
        width = self.size.width
        changed = [
            Region(0, y, width, 1)
            for y, (old, new) in enumerate(zip_longest(before, self._shown))
            if old is not new and old != new
        ]
        if changed:
            self.refresh(*changed)

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Every colour here is RGB already."""
        return [f for f in super().get_line_filters() if not isinstance(f, ANSIToTruecolor)]

    def render_lines(self, crop: Region) -> list[Strip]:
        self._look = console(self.app.current_theme.dark), self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        assert self._look
        (roles, base), width = self._look, self.size.width
        if y >= len(self._shown):
            return Strip.blank(width, base)
        text = self._shown[y]
        base += roles.get_style(text.style or "none")
        parts = [Segment(words, base + style) for words, style, _ in text.render(roles)]
        return Strip(parts).adjust_cell_length(width, base)


class Lines(_Canvas):
    """A widget that is as tall as the lines that it draws."""

    def __init__(self, draw: Draw, id: str) -> None:
        super().__init__(id)
        self._draw, self._width = draw, 0

    def in_view(self) -> list[Text]:
        return list(self._draw(self._width)) if self._width else []

    def redraw(self) -> None:
        height = len(self._shown)
        self.repaint()
        if len(self._shown) != height:
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width != self._width:
            self._width = width
            self._shown = self.in_view()
        return len(self._shown)


class _Scrolling(_Canvas, ScrollView, can_focus=False):
    _size_drawn = Size()

    def redraw(self, reveal: bool = False) -> None:
        # `reveal` scrolls to what the user has just moved to.
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        # The Resize event comes only after a paint, which would show the old lines.
        if self.size != self._size_drawn:
            self._size_drawn = self.size
            self.redraw(reveal=True)
        return super().render_lines(crop)

    @property
    def inner_width(self) -> int:
        return self.size.width - 1  # less the scrollbar

    def set_length(self, lines: int) -> None:
        # Assigning virtual_size would lay out and repaint the whole screen.
        self.set_reactive(Widget.virtual_size, Size(0, lines))
        self.vertical_scrollbar.window_virtual_size = lines
        if self.scroll_y > self.max_scroll_y:
            self.go_to(self.max_scroll_y)

    def go_to(self, line: int) -> None:
        self.scroll_target_y = self.scroll_y = line

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self.vertical_scrollbar.position = new_value
        self.repaint()


class Pane(_Scrolling):
    """A scrolling pane. It draws only a little ahead of the view, so a long text is not slow."""

    def __init__(self, draw: Draw, id: str) -> None:
        super().__init__(id)
        self._draw, self._lines, self._rest = draw, list[Text](), iter(list[Text]())

    def in_view(self) -> list[Text]:
        top, height = self.scroll_offset.y, self.size.height
        self._lines += islice(self._rest, max(top + height + LINES_AHEAD - len(self._lines), 0))
        self.set_length(len(self._lines))
        return self._lines[self.scroll_offset.y :][:height]

    def redraw(self, reveal: bool = False) -> None:
        if self.size:
            if reveal:
                self.go_to(0)
            self._lines, self._rest = [], iter(self._draw(self.inner_width - 1))
            self.repaint()


class ToolList(_Scrolling):
    """The outline's rows, under a heading that stays in place."""

    class Clicked(Message):
        """A click on a row. `on_state` says that it hit the row's state or mark."""

        def __init__(self, index: int, on_state: bool) -> None:
            super().__init__()
            self.index, self.on_state = index, on_state

    def __init__(self, outline: Outline, id: str) -> None:
        super().__init__(id)
        self._outline = outline

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def in_view(self) -> list[Text]:
        outline, columns = self._outline, Columns.within(self.inner_width)
        indexes = range(len(outline.rows))[self.scroll_offset.y :][: self.page]
        rows = [row_line(outline, index, columns) for index in indexes]
        nothing = [line(), line(("     No tool matches. Esc clears the filter.", "muted"))]
        return [heading(outline, columns), *(rows or nothing)]

    def redraw(self, reveal: bool = False) -> None:
        if not self.size:
            return
        self._outline.open_within(self.page)
        top, cursor = self.scroll_offset.y, self._outline.cursor
        self.set_length(len(self._outline.rows) + 1)
        if reveal:
            margin = min(2, (self.page - 1) // 2)
            self.go_to(min(max(top, cursor + margin + 1 - self.page), cursor - margin))
        if self.scroll_offset.y == top:  # else the scrolling has done it
            self.repaint()

    def on_click(self, event: events.Click) -> None:
        at, rows = event.get_content_offset(self), self._outline.rows
        if at and at.y and (index := at.y - 1 + self.scroll_offset.y) < len(rows):
            columns = Columns.within(self.inner_width)
            self.post_message(self.Clicked(index, columns.switches(at.x, rows[index])))
