"""Map files as people type them."""

import os
import stat
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from dp_envs import Cell, Room

ROWS = ("S..R", ".#..", "C...")
TYPED = {
    "plain": "S..R\n.#..\nC...\n",
    "no final line end": "S..R\n.#..\nC...",
    "Windows line ends": "S..R\r\n.#..\r\nC...\r\n",
    "byte-order mark": "\ufeffS..R\n.#..\nC...\n",
    "blank lines around": "\n  \nS..R\n.#..\nC...\n\n\t\n",
    "indented": "    S..R\n\t.#..\n  C...\n",
    "trailing spaces": "S..R  \n.#.. \nC...\t\n",
    "spaces between cells": "S . . R\n. # . .\nC\u00a0.\t.  .\n",
    "lower case": "s..r\n.#..\nc...\n",
    "tabs": "S\t.\t.\tR\n.\t#\t.\t.\nC\t.\t.\t.\n",
    "tabs, with a margin": "\tS\t.\t.\tR\t\n\t.\t#\t.\t.\n\tC\t.\t.\t.\n\t\t\n",
    "blank cells between tabs": "S\t\t\tR\r\n\t#\t\t\r\nC\t\t\t\r\n",
    "blank cells between commas": "S,,,R\n,#,,\nC,,,\n",
    "separator line": "sep=;\nS;;;R\n;#;;\nC;;;\n",
    "quotes and semicolons": '"s"; ""; ""; "r"\n;#;;\nc;.;;\n\n',
    "everything": "\ufeff\r\n  s . . r \r\n  . # . .\r\n  c . . .\r\n\r\n",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "room.txt"


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_every_way_of_typing_gives_the_same_room(text, path):
    path.write_bytes(text.encode())
    for layout in (text, text.splitlines(), text.splitlines(keepends=True), path):
        assert gym.make("SweepRobot-v0", layout=layout).unwrapped.room.rows == ROWS


def test_rows_may_be_lists_or_an_array_of_characters():
    cells = [list(row) for row in ROWS]
    assert Room.parse(cells).rows == Room.parse(np.array(cells)).rows == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("...\n.x.\n", "line 2, column 2: unknown character 'x'"),
        ("\n\n  . . .\n  . . 0\n", "line 4, column 7: unknown character '0'"),
        ("\ufeff?..\r\n...\r\n", "line 1, column 1: unknown character '\\?'"),
        ("...\n..\n", "line 2, column 3: this row has 2 cells, but the first has 3"),
        (". .\r\n. . R\r\n", "line 2, column 5: this row has 3 cells, but the first has 2"),
        ("...\n\n...\n", "line 2, column 1: this row has 0 cells"),
        ("S,,R\n,#\n", "line 2: this row has 2 cells, but the first has 3"),
        ("S\t\tR\n\t#\n", "line 2: this row has 2 cells, but the first has 3"),
        ("S;;R\n;x;\n", "line 2, cell 2: unknown character 'x'"),
        (",,\n,,\n", "is empty"),
        (" \n\n", "is empty"),
    ],
)
def test_a_mistake_is_located(text, message, path):
    path.write_bytes(text.encode())
    with pytest.raises(ValueError, match=rf"room\.txt: layout {message}"):
        Room.load(path)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_the_encoding_makes_no_difference(path, encoding):
    path.write_text(TYPED["spaces between cells"], encoding=encoding)
    assert Room.load(path).rows == ROWS


def test_blank_rows_and_columns_of_a_spreadsheet_are_floor():
    assert Room.parse(",,\n,S,\n,,\n,R,\n").rows == ("...", ".S.", "...", ".R.")
    assert Room.parse("\t\t\n\tS\t\n\t\t\n\tR\t\n").rows == ("...", ".S.", "...", ".R.")
    assert Room.parse([["S", ""], [None, "R"]]).rows == ("S.", ".R")


def test_a_file_name_given_as_text_gets_advice(path):
    path.write_text(TYPED["plain"])
    with pytest.raises(ValueError, match=r"layout=Path\("):
        gym.make("SweepRobot-v0", layout=str(path))


def test_states_count_from_the_bottom_left():
    room = Room(ROWS)
    assert room.shape == (3, 4)
    assert [room.cell_at(state) for state in (0, 1, 5, 8, 11)] == list("C.#SR")
    assert np.flatnonzero(room.holds(Cell.RUBBISH)).tolist() == [11]
    assert room.with_cell(3, Cell.OBSTACLE).rows == ("S..R", ".#..", "C..#")
    with pytest.raises(ValueError, match="state must be an integer from 0 to 11"):
        room.with_cell(12, Cell.FLOOR)


def test_saving_replaces_the_file_and_leaves_nothing_else(path):
    path.write_text("..")
    Room(ROWS).save(path)
    assert path.read_text() == TYPED["plain"]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_links_and_permissions(path):
    path.write_text("..")
    path.chmod(0o640)
    link = path.with_name("link.txt")
    link.symlink_to(path)
    Room(ROWS).save(link)
    assert Room.load(path).rows == ROWS
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_failed_write_leaves_the_file_whole(path, monkeypatch):
    def fill_the_disk(file, text, **_):
        file.write_bytes(text[:3].encode())
        raise OSError("No space left on device")

    path.write_text("C.R\n")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        Room(ROWS).save(path)
    assert path.read_text() == "C.R\n"
    assert list(path.parent.iterdir()) == [path]


def test_saving_into_a_missing_folder_names_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"room\.txt"):
        Room(ROWS).save(tmp_path / "missing" / "room.txt")


def test_random_rooms_are_seeded_and_hold_what_was_asked():
    first, again, other = (
        Room.random(10, 20, obstacle_share=0.25, chargers=2, rubbish=3, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first.shape == (10, 20)
    assert Counter("".join(first.rows)) == {"#": 50, "C": 2, "R": 3, ".": 145}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"height": 0}, "height"),
        ({"height": 3, "obstacle_share": 1}, "leave no floor"),
        ({"height": 10**6}, "too large with height"),
    ],
)
def test_impossible_random_rooms_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        Room.random(**parameters)
