"""Runs the program under test, and reads its report."""
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FABCHECK_BUILD", SOURCE / "build")).resolve()
FABCHECK = BUILD / "fabcheck"


def built_with(part):
    version = subprocess.run([FABCHECK, "--version"], capture_output=True, text=True, check=True)
    return part in version.stdout.splitlines()[1].split()


class Run:
    """A finished run. `results` is empty unless it printed a JSON report."""

    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr
        self.report = json.loads(stdout) if stdout.startswith("{") else {}
        self.results = self.report.get("results", [])

    def select(self, check=None, status=None, subject=None):
        return [result for result in self.results
                if check in (None, result["check"]) and status in (None, result["status"])
                and subject in (None, result["subject"])]

    def one(self, check=None, status=None, subject=None):
        found = self.select(check, status, subject)
        assert len(found) == 1, f"{len(found)} results for {check} {status} {subject} in\n{self}"
        return found[0]

    def trouble(self):
        """(check, status, subject) of all that is neither a pass nor a skip."""
        return [(result["check"], result["status"], result["subject"]) for result in self.results
                if result["status"] not in ("pass", "skip")]

    def __str__(self):
        lines = [f"{r['status']} {r['check']} [{r['subject']}] {r['message']}" for r in self.results]
        return "\n".join([f"exit {self.code}", *(lines or [self.stdout]), self.stderr])


def metrics(result, name):
    return [metric for metric in result["metrics"] if metric["name"] == name]


class Case(unittest.TestCase):
    """A test with a scratch folder, `self.tmp`, in which sanitizers' reports fail it."""

    maxDiff = None

    def setUp(self):
        self.tmp = Path(tempfile.mkdtemp(prefix="fabcheck-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.tmp, ignore_errors=True)
        self.addCleanup(self.assert_no_sanitizer_report)

    def assert_no_sanitizer_report(self):
        self.assertEqual([path.read_text() for path in self.tmp.glob("sanitizer.*")], [])

    def file(self, name, content, mode=0o644):
        path = self.tmp / name
        path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    def environment(self, extra=None):
        """Nothing of the caller's: its NCCL or proxy settings must not reach a test."""
        log = f"log_path={self.tmp}/sanitizer"
        return {"PATH": os.environ["PATH"], "HOME": str(self.tmp), "ASAN_OPTIONS": log,
                "UBSAN_OPTIONS": f"{log}:print_stacktrace=1", **(extra or {})}

    def command(self, *arguments, thresholds=None):
        """`fabcheck run` with JSON output, the scratch state folder, and thresholds given as text."""
        words = [FABCHECK, "run", "--format", "json", "--state-dir", self.tmp / "state"]
        if thresholds is not None:
            words += ["--thresholds", self.file("limits.ini", thresholds)]
        return [str(word) for word in (*words, *arguments)]

    def execute(self, words, env=None, timeout=120, **options):
        done = subprocess.run([str(word) for word in words], env=self.environment(env), timeout=timeout,
                              stdin=subprocess.DEVNULL, capture_output=True, **options)
        return Run(done.returncode, done.stdout.decode(), done.stderr.decode())

    def fabcheck(self, *arguments, thresholds=None, env=None, **options):
        return self.execute(self.command(*arguments, thresholds=thresholds), env, **options)

    def assert_trouble(self, run, code, *expected):
        """The exit code, and exactly these (check, status, subject) beside passes and skips."""
        self.assertEqual((run.code, run.trouble()), (code, list(expected)), f"\n{run}")

    def schema_errors(self, reports, schema=SOURCE / "docs/report.schema.json"):
        """What a validator has to say against these reports; "" if nothing."""
        files = [word for number, report in enumerate(reports)
                 for word in ("-i", self.file(f"{number}.json", json.dumps(report)))]
        return self.execute(["/usr/bin/python3", "-W", "ignore", "-m", "jsonschema", "-F",
                             "{error.json_path}: {error.message}\n", *files, schema], timeout=600).stderr


class RealCase(Case):
    """A test on this machine's GPU, whose libraries may be on the caller's path alone."""

    def environment(self, extra=None):
        return super().environment({"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""), **(extra or {})})


def edit_record(path, change):
    """Rewrites a record of a state folder, as if time had passed."""
    saved = json.loads(path.read_text())
    change(saved["record"])
    path.write_text(json.dumps(saved))
