"""The two commands as users run them, and rehearsal folders to run them on."""

import subprocess
import sys
from pathlib import Path

import yaml

from ppdt_miner.demo import WEATHER as WEATHER_CSV
from ppdt_miner.rehearsal.daemons import Daemons

ROOT = Path(__file__).resolve().parents[1]
WEATHER_TREE = """\
Outlook = overcast: yes (4.0)
Outlook = rain
|   Wind = strong: no (2.0)
|   Wind = weak: yes (3.0)
Outlook = sunny
|   Humidity = high: no (3.0)
|   Humidity = normal: yes (2.0)
"""


def _run(module, arguments, status):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def miner(*arguments, status=0):
    return _run("ppdt_miner", arguments, status)


def party(*arguments, status=0):
    return _run("ppdt_party", arguments, status)


def split(folder, *flags, table=WEATHER_CSV, label="Play", partition="horizontal"):
    """Lay out a rehearsal, and give its daemons, not yet started."""
    miner("split", table, "--label", label, "--partition", partition, "--out", folder, *flags)
    parties = yaml.safe_load((folder / "topology.yaml").read_text())["parties"]
    return Daemons(folder, [each["name"] for each in parties])


def edit_yaml(path, change, to=None):
    """Apply `change` to the file's content, and give the path of the result."""
    content = yaml.safe_load(path.read_text())
    change(content)
    target = path.with_name(to or path.name)
    target.write_text(yaml.safe_dump(content))
    return target
