import sys

import pytest
from typer.testing import CliRunner

from ppdt_core.errors import ConfigError
from ppdt_core.net.identity import create_identity
from ppdt_miner.cli.commands import app
from ppdt_miner.serving.access import TOKEN_VARIABLE, Access


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "scores.test", "127.0.0.1.test"])
def test_beyond_loopback_both_tls_and_a_token_are_needed(tmp_path, monkeypatch, host):
    own = create_identity("scores", tmp_path)
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with pytest.raises(ConfigError, match="needs TLS and a token"):
        Access.at(host, None, own.certificate, own.key)
    monkeypatch.setenv(TOKEN_VARIABLE, "x" * 16)
    with pytest.raises(ConfigError, match="needs TLS and a token"):
        Access.at(host, None, None, None)
    assert Access.at(host, None, own.certificate, own.key).admits_bearer("bearer " + "x" * 16)


@pytest.mark.parametrize("token", ["", "short", "two words that are long enough"])
def test_a_weak_token_is_refused_even_on_loopback(monkeypatch, token):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(ConfigError, match=f"The token in {TOKEN_VARIABLE}"):
        Access.at("127.0.0.1", None, None, None)


def test_a_key_must_be_the_certificates(tmp_path):
    one, other = (create_identity(name, tmp_path) for name in ("one", "other"))
    with pytest.raises(ConfigError, match="no such pair"):
        Access.at("127.0.0.1", None, one.certificate, other.key)


def test_without_a_token_only_names_of_loopback_are_admitted():
    ours = ["localhost", "LOCALHOST:8000", "127.0.0.1:80", "[::1]:8000"]
    others = ["", "page.test:8000", "127.0.0.1.test", "localhost:80@page.test"]
    assert list(filter(Access().admits_host, ours + others)) == ours


def test_without_the_extra_the_command_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    for name in ("server", "app", "metrics"):
        monkeypatch.delitem(sys.modules, f"ppdt_miner.serving.{name}", raising=False)
    error = CliRunner().invoke(app, ["serve", "model.json"]).exception
    assert "pip install '.[serve]'" in error.fix
