"""Finds the calls of a healthy run, and makes one of them fail or hang, with tests/standins/saboteur."""
import collections
import concurrent.futures
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .harness import Case
from .machine import STANDINS, UNSHARE

RUN_SECONDS = 60


class Call(NamedTuple):
    """In each process, the `nth` call of that name, while `checks` run on the node with that link layer."""
    layer: str
    checks: str
    name: str
    nth: int = 1


def side_by_side(function, items, width):
    with concurrent.futures.ThreadPoolExecutor(width) as pool:
        return list(pool.map(function, items))


def saboteur(case, log, plan):
    """The variables that set it to work."""
    return {"LD_PRELOAD": f"{STANDINS}/libstandin.so:{STANDINS}/libsaboteur.so", "SABOTEUR_LOG": log,
            "ASAN_OPTIONS": f"{case.environment()['ASAN_OPTIONS']}:verify_asan_link_order=0:detect_leaks=0",
            **({"SABOTEUR_PLAN": plan} if plan else {})}


def timeouts(patience):
    return "".join(f"[{check}]\ntimeout = {seconds}\n" for check, seconds in patience.items()) if patience else None


def callers(log):
    """For each function in a log, how many processes called it."""
    return collections.Counter(line.split(" ", 1)[1] for line in set(log.read_text().splitlines()) if " /" not in line)


class Trial:
    """One run with a state folder of its own. `calls` has, for each name, the most that one process made."""

    def __init__(self, entrance, checks, plan=None, patience=None, options=()):
        """`entrance` is a Machine's entered([]). `patience` is the timeout of every check."""
        case = Case()
        with tempfile.TemporaryDirectory(prefix="fabcheck-test-") as folder:
            case.tmp = Path(folder).resolve()
            log = case.file("calls", "")
            words = [*(f"{name}={value}" for name, value in saboteur(case, log, plan).items()),
                     *case.command("--only", checks, "--timeout", RUN_SECONDS, *options,
                                   thresholds=timeouts(patience))]
            start = time.monotonic()
            self.run = case.execute([*UNSHARE, *entrance, *words])
            self.seconds = time.monotonic() - start
            self.sanitizer = [path.read_text() for path in case.tmp.glob("sanitizer.*")]
            self.calls = collections.Counter()
            for line, count in collections.Counter(log.read_text().splitlines()).items():
                name = line.split(" ", 1)[1]
                self.calls[name] = max(self.calls[name], count)
