"""One party's side of each kind of job. Start at scripts.py, which names the script of each."""
