import os
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("form", "variables"),
    [
        ("pmml", {"PYTHONIOENCODING": "latin-1"}),
        ("sql", {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}),
    ],
)
def test_an_export_to_a_pipe_is_utf8_whatever_the_environment_says(form, variables, tmp_path):
    frame = pd.DataFrame({"town": ["Málaga", "Łódź"] * 10, "y": ["south", "north"] * 10})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "ppdt_miner", "plain", path, "--label", "y", "--format", form]

    done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)

    text = done.stdout.decode()
    if form == "pmml":
        text = ElementTree.tostring(ElementTree.fromstring(done.stdout), "unicode")
    assert "Málaga" in text
    assert "Łódź" in text
