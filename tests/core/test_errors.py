"""Several failures that are told as one."""

from ppdt_core.errors import RefusedError, together


def test_a_command_does_not_run_on_into_the_next_fix():
    whole = together(
        [
            RefusedError("A refuses.", fix="Ask A."),
            RefusedError("B refuses.", fix="Run: b --go"),
            RefusedError("C refuses.", fix="Run: c --go"),
        ]
    )
    assert whole.fix == "Ask A. Run: b --go; Run: c --go"
    assert str(whole) == "A refuses. Ask A. B refuses. Run: b --go; C refuses. Run: c --go"
