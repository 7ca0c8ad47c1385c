"""Bars drawn with text."""

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(value: float, most: float, width: int) -> str:
    """A bar of up to `width` cells. Any value above zero is visible."""
    if value <= 0 or most <= 0:
        return ""
    whole, part = divmod(max(round(min(value / most, 1) * width * 8), 1), 8)
    return "█" * whole + _EIGHTHS[part].strip()
