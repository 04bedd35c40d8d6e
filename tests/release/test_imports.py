"""Importing a module changes nothing that other code in the process could notice."""

import subprocess
import sys

PROBE = """
import atexit, decimal, gc, importlib, locale, logging, os, pkgutil, random, resource, signal
import sys, threading, warnings

# What other people's packages do as they load is not ours to answer for.
import cattrs, islpy, lark, llvmlite.binding, numpy, pygls.lsp.server, shtab
import concurrent.futures.process, multiprocessing.connection, multiprocessing.util, tempfile


def state():
    limits = [resource.getrlimit(getattr(resource, n)) for n in dir(resource) if n.startswith("RLIMIT")]
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {
        "the collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)),
        "the recursion limit": sys.getrecursionlimit(),
        "the limit on digits": sys.get_int_max_str_digits(),
        "the switch interval": sys.getswitchinterval(),
        "the import system": (list(sys.path), list(sys.meta_path)),
        "the streams": [(s, s.encoding, s.errors) for s in (sys.stdin, sys.stdout, sys.stderr)],
        "the hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook, atexit._ncallbacks()),
        "the threads": (threading.active_count(), threading.stack_size()),
        "the signal handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "the environment": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL)),
        "the resource limits": limits,
        "the warning filters": list(warnings.filters),
        "logging": [
            (each.name, each.level, each.disabled, list(each.handlers))
            for each in loggers
            if isinstance(each, logging.Logger) and (each.level or each.disabled or each.handlers)
        ],
        "random numbers": random.getstate(),
        "decimal's context": repr(decimal.getcontext()),
        "NumPy's options": (numpy.geterr(), numpy.get_printoptions()),
    }


def visit(name):
    global before
    module = importlib.import_module(name)
    after = state()
    for what in after:
        if after[what] != before[what]:
            print(f"{name}, or what it imports, changes {what}")
    before = after
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if found.name != "__main__":
            visit(f"{name}.{found.name}")


before = state()
for package in sys.argv[1:]:
    visit(package)
"""


def changes(*packages, cwd=None):
    done = subprocess.run(
        [sys.executable, "-c", PROBE, *packages], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_no_module_changes_the_process(tmp_path):
    """The last module is there to show that a change would be seen."""
    (tmp_path / "careless.py").write_text("import sys; sys.setrecursionlimit(4321)")
    assert changes("mlir_analysis", "mlir_analyzer", "careless", cwd=tmp_path) == [
        "careless, or what it imports, changes the recursion limit"
    ]
