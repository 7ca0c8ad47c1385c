"""The menu under Pilot. `UPDATE_SNAPSHOTS=1 pytest tests/tui` rewrites the snapshots."""

import asyncio
import os
from pathlib import Path

from toolgate.tui.app import Menu

SNAPSHOTS = Path(__file__).with_name("snapshots")


class Screen:
    def __init__(self, pilot):
        self.pilot = pilot

    @property
    def text(self):
        strips = self.pilot.app.screen._compositor.render_strips()
        return "".join(strip.text.rstrip() + "\n" for strip in strips)

    @property
    def cursor(self):
        return next(line for line in self.text.splitlines() if "▌" in line)

    def row(self, words):
        return next(line for line in self.text.splitlines() if words in line)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()

    async def go_to(self, name):
        await self.press("escape", "/", *name, "enter")

    async def click(self, words, row=""):
        lines = enumerate(self.text.splitlines())
        y, line = next((y, line) for y, line in lines if words in line and row in line)
        await self.pilot.click(offset=(line.index(words), y))
        await self.pilot.pause()

    async def wait_for(self, words):
        async with asyncio.timeout(20):
            while words not in self.text:
                await self.pilot.pause(0.05)


def use(steps, size=(80, 24)):
    async def run():
        async with Menu().run_test(size=size) as pilot:
            screen = Screen(pilot)
            async with asyncio.timeout(20):
                while pilot.app.model.enforcers is None:
                    await pilot.pause(0.02)
            await pilot.pause()
            await steps(screen)

    asyncio.run(run())


def matches_snapshot(name, text):
    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(text)
    assert text == file.read_text()
