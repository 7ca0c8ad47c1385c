"""Editing tables whose dotted keys are scattered over a file."""

import random
import tomllib
from itertools import product

from toolgate.store.toml_edit import edit_toml

KEYS = [".".join(parts) for parts in product(("hosts", "profiles"), "pq", "xyz")]


def text_of(values):
    return "".join(f'{key} = ["{value}"]\n' for key, value in values.items())


def test_any_keys_can_go_and_come():
    chance = random.Random(1)
    for _ in range(400):
        before = dict.fromkeys(chance.sample(KEYS, 6), "old")
        after = {key: "old" for key in before if chance.random() < 0.5}
        after |= dict.fromkeys(chance.sample(KEYS, 2), "new")
        old, new = (tomllib.loads(text_of(each)) for each in (before, after))
        assert tomllib.loads(edit_toml(text_of(before).encode(), old, new).decode()) == new
