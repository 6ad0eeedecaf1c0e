"""How an export takes the place of an earlier one."""

import itertools
import os
import sys

import pytest

from tf_roi_ops._export import files

MODEL = ("saved_model.pb", "variables/variables.index", "variables/variables.data")


def write(folder, text, names=MODEL):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_an_interruption_at_any_line_leaves_one_whole_model(platform, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    outcomes = set()
    for last_line in itertools.count():
        path, lines = tmp_path / str(last_line) / "model", itertools.count()
        write(path, "old")
        write(path, "mine", ["notes/mine.txt"])
        (path / MODEL[0]).chmod(0o600)
        path.chmod(0o750)

        def interrupt(frame, event, _, lines=lines, last_line=last_line):
            if frame.f_code.co_filename != files.__file__:
                return None
            if event == "line" and next(lines) == last_line:
                raise KeyboardInterrupt
            return interrupt

        is_finished, before = False, sys.gettrace()
        sys.settrace(interrupt)
        try:
            with files.staged(path) as new:
                write(new, "new")
            is_finished = True
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(before)
        [outcome] = {(path / name).read_text() for name in MODEL}
        outcomes.add(outcome)
        assert (path / "notes/mine.txt").read_text() == "mine"
        assert [x.stat().st_mode & 0o777 for x in (path, path / MODEL[0])] == [0o750, 0o600]
        if is_finished:
            break
    assert outcome == "new" and outcomes == {"old", "new"}
    assert list(path.parent.iterdir()) == [path]


def test_a_working_directory_sees_the_new_model(tmp_path, monkeypatch):
    write(tmp_path / "model", "old")
    monkeypatch.chdir(tmp_path / "model")
    with files.staged(tmp_path / "model") as new:
        write(new, "new")
    assert os.path.samefile(MODEL[0], tmp_path / "model" / MODEL[0])


def test_a_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "model.onnx"
    path.touch(0o600)
    with files.staged(path) as new:
        new.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
