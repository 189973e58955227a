import gc
import os
import signal

import matplotlib
from hypothesis import HealthCheck, settings

from tdlab.jit import kernels

if os.environ.get("TDLAB_COMPILE_ALL"):
    kernels.PATIENCE = 0
gc.set_threshold(100_000)  # compiling makes many lasting objects, and searching them for garbage is slow
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores Ctrl-C in the jobs that it starts with &
matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
