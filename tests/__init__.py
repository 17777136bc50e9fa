import os

# The workers already fill the cores, and these libraries' idle threads would spin on them.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
