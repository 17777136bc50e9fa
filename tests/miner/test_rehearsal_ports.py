import socket

from ppdt_miner.rehearsal import folder


def test_a_port_that_one_rehearsal_has_chosen_is_not_given_to_the_next(monkeypatch):
    [first] = folder.free_addresses(1)
    port, randbelow = int(first.partition(":")[2]), folder.secrets.randbelow
    draws = [port - 10_000]
    monkeypatch.setattr(
        folder.secrets, "randbelow", lambda n: draws.pop() if draws else randbelow(n)
    )
    assert folder.free_addresses(1) != [first]
    with socket.create_server(("127.0.0.1", port)) as daemon:
        assert daemon.getsockname()[1] == port
