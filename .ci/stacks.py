"""Makes a virtual environment at one end of the range of versions that we support."""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def version_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def supported_pythons() -> list[Path]:
    """One interpreter for each supported minor version on PATH or in pyenv, oldest first."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found: dict[tuple[int, ...], Path] = {}
    for folder in [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]:
        for python in folder.glob("python3.*"):
            if re.fullmatch(r"python3\.\d+", python.name):
                # pyenv's shims are on PATH for every version, but only the chosen ones run.
                trial = subprocess.run([python, "-c", "import ensurepip"], capture_output=True)
                if trial.returncode == 0:
                    found.setdefault(version_in(python.name), python)
    floor = version_in(PROJECT["requires-python"])
    return [found[version] for version in sorted(found) if version >= floor]


def installs(python: Path, folder: Path, pins: list[str]) -> bool:
    subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
    # Wheels only, so that a Python which our dependencies do not support yet fails at once.
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    return subprocess.call([*install, "-e", ".[test]", *pins], cwd=ROOT) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", choices=["oldest", "newest"])
    parser.add_argument("folder", type=Path)
    flags = parser.parse_args()
    if flags.stack == "oldest":
        pythons = supported_pythons()
        pins = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    else:
        pythons, pins = supported_pythons()[::-1], []
    folder = flags.folder.absolute()
    for python in pythons:
        print(f"Installing for {python}", flush=True)
        if installs(python, folder, pins):
            subprocess.run([folder / "bin/python", "-m", "pip", "list", "--format=freeze"])
            return
    sys.exit(f"The {flags.stack} stack installs on none of this machine's Pythons.")


if __name__ == "__main__":
    main()
