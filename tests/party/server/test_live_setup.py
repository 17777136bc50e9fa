"""How a daemon's setup follows its files, without a daemon."""

import asyncio
import gc
import weakref

import pytest

from ppdt_party.server import reloading
from tests.support.commands import edit_yaml
from tests.support.consortium import Consortium


@pytest.fixture
def config_file(tmp_path):
    return Consortium(tmp_path, "horizontal").config("party1")


def following(config_file, scenario):
    """Run `scenario` on a live setup. Returns each configuration that it put on trial."""
    tried = []

    async def take(_, new):
        tried.append(new.config)

    async def run():
        live = reloading.LiveSetup(config_file)
        task = asyncio.create_task(live.follow(take))
        await asyncio.sleep(0)
        await scenario(live)
        task.cancel()

    asyncio.run(run())
    return tried


def test_the_valid_first_half_of_a_file_is_never_taken(config_file, monkeypatch):
    whole = config_file.read_text() + "seed: 1234\n"
    monkeypatch.setattr(reloading.time, "sleep", lambda _: config_file.write_text(whole))

    async def scenario(live):
        config_file.write_text(whole.removesuffix("34\n"))
        await live.settled()

    assert [config.seed for config in following(config_file, scenario)] == [1234]


def test_a_table_is_kept_until_its_own_settings_change_and_then_freed(config_file):
    async def scenario(live):
        table = weakref.ref(live.in_force.tables.training())
        edit_yaml(config_file, lambda config: config.update(holdout_table="other.csv"))
        assert (await live.settled()).tables.training() is table()
        edit_yaml(config_file, lambda config: config["table"].update(missing=["none"]))
        await live.settled()
        gc.collect()
        assert table() is None

    following(config_file, scenario)


@pytest.mark.parametrize("setting", ["name", "key", "state"])
def test_what_cannot_change_is_named(config_file, caplog, setting):
    changes = {
        "name": {"name": "renamed", "dns_name": "party1", "holders": None, "dealer": None},
        "key": {
            "key": "../rival/rival.key",
            "certificate": "../rival/rival.crt",
            "dns_name": "rival",
        },
        "state": {"state": "elsewhere"},
    }

    async def scenario(live):
        first = live.in_force
        edit_yaml(config_file, lambda config: config.update(changes[setting]))
        assert await live.settled() is first

    assert not following(config_file, scenario)
    assert f"`{setting}` cannot change while the daemon runs" in caplog.text
