"""`ppdt-miner serve`: one model behind HTTP. It needs the extra `serve`."""
