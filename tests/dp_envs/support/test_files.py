"""Saving a file: who may read it, and what a failure leaves."""

import os
import stat

import pytest

from dp_envs.support.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def umask():
    original = os.umask(0o022)
    yield os.umask
    os.umask(original)


@pytest.mark.parametrize("name", ["plan.npz", "plan.v2.PNG", "plan", "p" * 251 + ".csv"])
def test_the_draft_is_a_sibling_with_the_same_suffix(tmp_path, name):
    target = tmp_path / name
    with replacing(target) as draft:
        assert (draft.parent, draft.suffix) == (tmp_path.resolve(), target.suffix)
        draft.write_text("new")
        assert not target.exists()
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("before", [{}, {"room.txt": "old"}])
def test_a_failure_leaves_the_folder_as_it_was(tmp_path, before, failure):
    def fail_halfway():
        with replacing(tmp_path / "room.txt") as draft:
            draft.write_text("ne")
            raise failure

    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(failure):
        fail_halfway()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_two_writers_do_not_share_a_draft(tmp_path):
    target = tmp_path / "room.txt"
    with replacing(target) as slower:
        slower.write_text("slower")
        with replacing(target) as quicker:
            quicker.write_text("quicker")
        assert target.read_text() == "quicker"
    assert target.read_text() == "slower"


@posix
@pytest.mark.parametrize("mask", [0o002, 0o022, 0o077])
def test_a_new_file_has_the_permissions_of_any_other(tmp_path, umask, mask):
    umask(mask)
    (tmp_path / "plain").write_text("new")
    with replacing(tmp_path / "saved") as draft:
        draft.write_text("new")
    assert mode(tmp_path / "saved") == mode(tmp_path / "plain")


@posix
@pytest.mark.usefixtures("umask")
@pytest.mark.parametrize("old_mode", [0o600, 0o664])
def test_an_old_file_keeps_its_permissions_and_its_draft_is_no_more_open(tmp_path, old_mode):
    target = tmp_path / "room.txt"
    target.write_text("old")
    target.chmod(old_mode)
    with replacing(target) as draft:
        draft.write_text("new")
        assert mode(draft) & ~old_mode == 0
    assert mode(target) == old_mode


@posix
def test_a_link_is_followed_and_its_own_suffix_counts(tmp_path):
    (tmp_path / "store").mkdir()
    link, stored = tmp_path / "plan.png", tmp_path / "store" / "1"
    link.symlink_to(stored)
    with replacing(link) as draft:
        assert (draft.parent, draft.suffix) == (stored.parent.resolve(), ".png")
        draft.write_text("new")
    assert link.is_symlink()
    assert stored.read_text() == "new"


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with replacing(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()
