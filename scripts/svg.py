"""A terminal's screen as an SVG that needs no particular font.

Each character is placed in its own cell, and lines and marks are drawn, so that boxes close.
"""

from html import escape

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

W, H, MARGIN = 9, 20, 14  # a cell, and the space around the screen

# In a cell's own coordinates.
_STROKES = {
    "─": "M0 10.5h9",
    "│": "M4.5 0v20",
    "╭": "M9 10.5q-4.5 0-4.5 4.5v5",
    "╮": "M0 10.5q4.5 0 4.5 4.5v5",
    "╰": "M9 10.5q-4.5 0-4.5-4.5v-6",
    "╯": "M0 10.5q4.5 0 4.5-4.5v-6",
}
_FILLS = {"━": "M0 9h9v3h-9z", "▌": "M0 0h4v20h-4z", "▏": "M0 1h1.5v18h-1.5z"} | {
    block: f"M0 20h9v-{eighths * 2.5}h-9z" for eighths, block in enumerate("▁▂▃▄▅▆▇█", 1)
}


def svg(ansi: str) -> str:
    console = Console()
    rows = [list(row.render(console)) for row in Text.from_ansi(ansi.rstrip("\n")).split("\n")]
    backs, fronts, page = [], [], ""
    for y, row in enumerate(rows):
        x = 0
        for text, style, _ in row:
            front, back = (
                c.get_truecolor().hex if c else page for c in (style.color, style.bgcolor)
            )
            page = page or back
            front, back = (back, front) if style.reverse else (front, back)
            if back != page:
                backs.append(
                    f'<path d="M{x * W} {y * H}h{cell_len(text) * W}v{H}H{x * W}z" fill="{back}"/>'
                )
            look = f'fill="{front}"' + ' font-weight="bold"' * bool(style.bold)
            shapes, start = [], x
            for char in text:
                if char in _STROKES or char in _FILLS:
                    shapes.append(f'<use href="#c{ord(char)}" x="{x * W}" y="{y * H}"/>')
                elif char != " ":
                    shapes.append(f'<text x="{x * W}" y="{y * H + 15}">{escape(char)}</text>')
                x += cell_len(char)
            if style.strike:
                shapes.append(f'<path d="M{start * W} {y * H + 10}H{x * W}v1H{start * W}z"/>')
            if shapes:
                fronts.append(f'<g {look} color="{front}">{"".join(shapes)}</g>')
    shapes = [
        *(
            f'<path id="c{ord(c)}" d="{d}" fill="none" stroke="currentColor"/>'
            for c, d in _STROKES.items()
        ),
        *(
            f'<path id="c{ord(c)}" d="{d}" shape-rendering="crispEdges"/>'
            for c, d in _FILLS.items()
        ),
    ]
    width = max(sum(part.cell_length for part in row) for row in rows) * W + 2 * MARGIN
    height = len(rows) * H + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="15"'
            ' font-family="Menlo, DejaVu Sans Mono, Consolas, monospace">',
            f"<defs>{''.join(shapes)}</defs>",
            f'<rect width="{width}" height="{height}" rx="10" fill="{page}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *backs,
            *fronts,
            "</g></svg>\n",
        ]
    )
