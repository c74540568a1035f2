"""Runs dp-gym from a checkout. It first installs what is needed into `.venv`.

python3 scripts/run.py demo        or any other arguments of the dp-gym command
python3 scripts/run.py test        further arguments go to pytest
python3 scripts/run.py docs        builds the API reference into build/api
python3 scripts/run.py benchmark   further arguments go to scripts/benchmark.py
python3 scripts/run.py benchmark-cuda
"""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "test": ["-m", "pytest", "-n", "auto", "--maxprocesses", "4"],
    "docs": [ROOT / "scripts" / "api_reference.py"],
    "benchmark": [ROOT / "scripts" / "benchmark.py"],
    "benchmark-cuda": [ROOT / "scripts" / "benchmark_cuda.py"],
}


def install(extra: str) -> None:
    recipe = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT} {extra}".encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing into {ENVIRONMENT}; this happens once.", file=sys.stderr)
    # Debian and Ubuntu ship ensurepip apart, but the system's pip can fill an environment too.
    has_own_pip = find_spec("ensurepip") is not None
    if not has_own_pip and find_spec("pip") is None:
        sys.exit("This Python has no pip. On Debian or Ubuntu: sudo apt install python3-venv")
    venv.create(ENVIRONMENT, with_pip=has_own_pip, symlinks=os.name != "nt")
    pip = (
        [PYTHON, "-m", "pip"] if has_own_pip else [sys.executable, "-m", "pip", "--python", PYTHON]
    )
    target = f".[{extra}]" if extra else "."
    if subprocess.call([*pip, "install", "--quiet", "-e", target], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's message is above.")
    stamp.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dp-gym needs Python 3.11 or later.")
    if arguments and arguments[0] in TASKS:
        install(arguments[0])
        return subprocess.call([PYTHON, *TASKS[arguments[0]], *arguments[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "dp_planners", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
