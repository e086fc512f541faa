"""Run another library so that neither earlier fits nor the machine's size change its result."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the global random generators and use one thread, then restore both.

    Only libraries that are already imported are covered.
    """
    with _ONE_AT_A_TIME, ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.manual_seed(seed)
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1, user_api="openmp"))
        # The libraries' warnings are about their own arguments, which drmap's caller cannot set.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        yield
