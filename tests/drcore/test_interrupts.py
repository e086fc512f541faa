import ast
import re
import subprocess
import sys

from tests.support.data import ROOT

PROGRAM = """
import signal
import numpy as np
import drcore
from drcore.parallel import parallel_map
from drcore.warmup import warm_up

warm_up()
rng = np.random.default_rng(0)
rows = rng.normal(size=(600, 20))
basemap = drcore.Basemap.fit(rows)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for work in (
    lambda: drcore.embed(rows),
    lambda: drcore.score(rows, rows[:, :2], groups=["shepard", "stress", "neighbours"]),
    lambda: basemap.addplot(rows),
):
    work()
    for delay in rng.uniform(0.001, 0.05, 30):
        try:
            signal.setitimer(signal.ITIMER_REAL, delay, 0.5)  # Again, if a finaliser swallows it.
            while True:
                work()
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
for delay in rng.uniform(0.0001, 0.001, 3000):  # Most of these fall while work is handed out.
    try:
        signal.setitimer(signal.ITIMER_REAL, delay, 0.5)
        while True:
            parallel_map(abs, range(2))
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
print(basemap.addplot(rows + 50)[0].anomaly)
"""
NUMBERS = re.compile(r"(None|int|float|bool|np\.\w+\d\d|tuple|[][, ])+")


def test_ctrl_c_raises_keyboard_interrupt_wherever_it_falls():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, text=True)
    assert printed.strip() == "True"


def is_kernel(node):
    return any("kernel" in ast.unparse(mark) for mark in getattr(node, "decorator_list", []))


def test_only_kernels_use_a_kernel_that_returns_an_array():
    sources = (path.read_text() for path in (ROOT / "drcore").rglob("*.py"))
    modules = [ast.parse(source).body for source in sources]
    boxing = {
        node.name
        for module in modules
        for node in module
        if is_kernel(node) and not NUMBERS.fullmatch(ast.unparse(node.returns))
    }
    assert "rotate" in boxing
    for module in modules:
        imports = (node for node in module if isinstance(node, ast.ImportFrom))
        known = {alias.name for node in imports for alias in node.names}
        known |= {node.name for node in module if is_kernel(node)}
        plain = (part for node in module if not is_kernel(node) for part in ast.walk(node))
        assert not {part.id for part in plain if isinstance(part, ast.Name)} & known & boxing
