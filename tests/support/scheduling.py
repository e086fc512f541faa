"""How the tests are shared among the processes of `--numprocesses`."""

from xdist.scheduler import LoadFileScheduling

_BROWSER = "tests/browser/"
# The contract comes early also because it compiles the kernels of UMAP and PaCMAP for the rest.
_LONGEST = (
    _BROWSER,
    "tests/drcore/methods/test_contract.py",
    "tests/drcore/test_magnitudes.py",
    "tests/drcore/test_warmup.py",
)


def place_in_queue(item):
    """The library's other files are short, so with them last no process ends long after another."""
    if item.nodeid.startswith(_LONGEST):
        return 0
    return 2 if item.nodeid.startswith("tests/drcore/") else 1


class Scheduler(LoadFileScheduling):
    """One process takes a whole file, or all of the page's tests, which share their browsers."""

    def _split_scope(self, nodeid):
        return _BROWSER if nodeid.startswith(_BROWSER) else super()._split_scope(nodeid)
