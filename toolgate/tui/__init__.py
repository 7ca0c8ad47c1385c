"""The menu that a bare `toolgate` opens."""

import os

# Textual paints on a timer that runs only while something has changed. At its usual 60 ticks a
# second, a key would wait longer for the tick than for its work. It reads this when imported.
os.environ.setdefault("TEXTUAL_FPS", "250")
