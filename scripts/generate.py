"""Writes the completions and the man page: `python -m scripts.generate`."""

from pathlib import Path

from scripts import commands, completions, manual

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    root = commands.root()
    return {
        ROOT / "completions/toolgate.bash": completions.bash(root),
        ROOT / "completions/_toolgate": completions.zsh(root),
        ROOT / "completions/toolgate.fish": completions.fish(root),
        ROOT / "man/toolgate.1": manual.manual(root),
    }


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
