"""The menu that a bare `toolgate` opens."""
