"""The command that puts a model behind HTTP."""

from pathlib import Path
from typing import Annotated

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.flags.jobs import MODEL
from ppdt_core.flags.table import listed
from ppdt_core.logs import log_to_stderr
from ppdt_core.net.relay.proxy import host_and_port
from ppdt_miner.cli import flags
from ppdt_miner.client import Miner
from ppdt_miner.listening import checked_listen, listen_on
from ppdt_miner.predicting import IfUnknown
from ppdt_miner.serving.access import TOKEN_VARIABLE, Access
from ppdt_miner.serving.model_file import ModelFile
from ppdt_miner.session import DEFAULT_TIMEOUT, Session


def serve(
    source: Annotated[Path, typer.Argument(metavar="topology.yaml|model.json", show_default=False)],
    model: Annotated[str | None, MODEL] = None,
    listen: Annotated[
        str,
        typer.Option(
            metavar="HOST:PORT",
            help="Where to listen. Any address but loopback needs TLS and a token.",
        ),
    ] = "127.0.0.1:8000",
    certificate: Annotated[
        Path | None,
        typer.Option("--cert", metavar="FILE", help="The server's certificate for TLS, as PEM."),
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=f"The token that callers must send. `{TOKEN_VARIABLE}` can hold it instead.",
        ),
    ] = None,
    version: flags.Version = None,
    id_columns: flags.Id = None,
    if_unknown: flags.Unknown = IfUnknown.SKIP,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a request waits for the parties.")
    ] = DEFAULT_TIMEOUT,
) -> None:
    """Score records over HTTP, at the parties or with an exported model."""
    try:
        from ppdt_miner.serving import server
        from ppdt_miner.serving.metrics import Metrics
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Serving needs the package {error.name}, which is not installed.",
            fix="In ppdt's checkout, run: pip install '.[serve]'",
        ) from None
    host, _ = host_and_port(checked_listen(listen))
    access, metrics = Access.at(host, token_file, certificate, key), Metrics()
    log_to_stderr()
    scorer: ModelFile | Session
    if source.suffix.lower() == ".json" and model is not None:
        raise ConfigError("An exported model is named by its file.", fix="Leave out --model.")
    if model is not None:
        scorer = Miner(source).session(
            model,
            if_unknown=if_unknown,
            id_columns=listed(id_columns or ""),
            version=version,
            timeout=timeout,
            on_batch=metrics.count_batch,
        )
    elif source.suffix.lower() in (".yaml", ".yml"):
        raise ConfigError("No model is named.", fix="Add --model NAME.")
    elif version:
        raise ConfigError("An exported model is one version.", fix="Leave out --version.")
    else:
        scorer = ModelFile(source, metrics.count_batch)
    with scorer, listen_on(listen) as listener:
        server.run(scorer, access, metrics, listener)
