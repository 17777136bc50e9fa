"""`ppdt-miner serve`: one model behind HTTP. It needs the extra `serve`.

docs/reference/serving.md describes the paths. The server starts even while parties are down, and on
SIGTERM it gives its requests eight seconds to finish.
"""
