"""Bars drawn with text."""

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(value: float, most: float, width: int) -> str:
    """Up to `width` cells. Anything above nothing shows."""
    if value <= 0 or most <= 0:
        return ""
    whole, part = divmod(max(round(min(value / most, 1) * width * 8), 1), 8)
    return "█" * whole + _EIGHTHS[part].strip()
