"""The command, given a file in place of an id."""

import json
from pathlib import Path

import pytest

import dp_planners as dp
from dp_planners.cli import main

MACHINE = """\
state,action,next_state,probability,cost
new,run,new,0.5,1
new,run,worn,0.5,1
worn,run,scrap,1,9
worn,sell,sold,1,2
"""


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("machine.csv").write_text(MACHINE)


def test_solve_lists_the_endings_and_writes_the_policy(capsys):
    assert main(["solve", "machine.csv", "--output", "policy.csv"]) == 0
    printed = capsys.readouterr().out
    assert "which end the episode: 'scrap', 'sold'" in printed
    assert "from the start" not in printed
    assert ["scrap", "0.000"] in [line.split() for line in printed.splitlines()]
    rows = [line.split(",") for line in Path("policy.csv").read_text().splitlines()]
    assert [row[:2] for row in rows[:3]] == [["state", "action"], ["new", "run"], ["worn", "sell"]]
    assert [float(row[2]) for row in rows[1:]] == pytest.approx([4, 2, 0, 0])


def test_a_file_takes_the_readers_options_and_an_archive_is_a_file_too(capsys):
    Path("machine.csv").write_text(MACHINE.replace("0.5", "3"))
    options = ["--set", "normalize=true", "--set", "start=new", "--output", "plan.npz"]
    assert main(["solve", "machine.csv", *options]) == 0
    assert "Expected cost from the start: 4.000000" in capsys.readouterr().out
    assert dp.Solution.load("plan.npz")("worn") == "sell"
    assert main(["solve", "plan.npz", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["states"][0], found["values"][0]) == ("new", pytest.approx(4))


@pytest.mark.parametrize("problem", ["machine.csv", "Blackjack-v1"])
@pytest.mark.parametrize(
    "command", ["trace", "compare --planner auto", "play --record play.gif", "solve --plot a.png"]
)
def test_every_command_takes_a_file_and_blackjack(command, problem, capsys):
    assert main([*command.split(), "--json", problem]) == 0
    assert json.loads(capsys.readouterr().out)["converged"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("machin.csv", "machin.csv: there is no such file"),
        ("machine.csv --output machine.csv", "would overwrite the model"),
        ("machine.csv --output policy.pdf", "must end in .csv"),
        ("machine.csv --set normalise=true", "Did you mean 'normalize'"),
        ("nonsense", "There are: SweepRobot-v0"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, capsys):
    assert main(["solve", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert Path("machine.csv").read_text() == MACHINE
