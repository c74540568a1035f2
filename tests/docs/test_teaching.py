"""Runs the tutorial notebook, and the commands of the pages for a course."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from dp_planners.cli import main

DOCS = Path(__file__).parents[2] / "docs"
TUTORIAL = DOCS / "tutorial.ipynb"
COURSE = (DOCS / "course.zh.md").read_text(encoding="utf-8")
EXAMPLES = re.split(r"^#+ 例 \d", COURSE, flags=re.M)[1:]


def output_of_commands(text, capsys):
    for line in re.findall(r"^dp-gym (.*)", text, re.M):
        assert main(shlex.split(line)) == 0, line
    return capsys.readouterr().out


@pytest.mark.parametrize("number", range(9))
def test_each_example_prints_the_figures_that_its_section_has_in_bold(number, capsys):
    printed = output_of_commands(EXAMPLES[number], capsys)
    assert printed
    for figure in re.findall(r"\*\*(-?[\d.]+)\*\*", EXAMPLES[number]):
        assert (figure if "." in figure else f"{figure} sweeps") in printed


def test_the_teaching_page_shows_the_real_report_and_runs_its_planner(
    tmp_path, monkeypatch, capsys
):
    page = (DOCS / "teaching.md").read_text(encoding="utf-8")
    homework, planner = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    exec(homework, {})
    assert "\n".join(capsys.readouterr().out.splitlines()[:4]) in page
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(planner)
    assert "0.705" in output_of_commands(page, capsys)


def test_the_tutorial_is_stored_without_outputs():
    notebook = nbformat.read(TUTORIAL, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_the_tutorial_runs_in_a_kernel(tmp_path):
    # In a process of its own, which takes the kernel's sockets and event loop with it.
    code = (
        "import sys, nbclient, nbformat;"
        "nbformat.write(nbclient.execute(nbformat.read(sys.argv[1], 4)), 'run.ipynb')"
    )
    subprocess.run([sys.executable, "-c", code, TUTORIAL], cwd=tmp_path, check=True)
    cells = nbformat.read(tmp_path / "run.ipynb", as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3
    for words in "Right in all 12 states", "stopped too early", "V(10, 10) = 574.948":
        assert words in str(outputs)
