"""Nothing of the user's is replaced, but for an old recording, and that only when the job runs."""

import os
from pathlib import Path

import pytest

from support import OUT, PERF
from support import breakpoint_event, contents, finish, record, recorder, refused, run, samples
from support import wait_for_recording, wait_until

FORMS = pytest.mark.parametrize("form", ["--threads", "--no-threads"])


def record_calls(count, *options, **how):
    return record("-B", *options, *breakpoint_event(), "calls", count, **how)


@FORMS
@pytest.mark.parametrize("other", ["--threads", "--no-threads"])
def test_previous_recording_becomes_old(form, other):
    for count, option in [(1, form), (2, other), (3, form)]:
        record_calls(count, option)
    assert (samples(), samples(OUT + ".old")) == (3, 2)
    assert sorted(os.listdir()) == [OUT, OUT + ".old"]


def test_perf_and_we_replace_each_others_directories():
    theirs = (PERF, "record", "--no-bpf-event", "-B", "-N", "-o", OUT, "--threads", "true")
    for _ in range(2):
        run(*theirs)
    for count in (4, 5):
        record_calls(count, "--threads")
    assert (samples(), samples(OUT + ".old")) == (5, 4)
    for _ in range(2):
        run(*theirs)
    assert not Path(OUT + ".old", "data.side").exists()


@FORMS
def test_command_that_cannot_run_replaces_nothing(form):
    record_calls(1, form)
    record_calls(2, form)
    before = contents(OUT), contents(OUT + ".old")
    Path("text").write_text("not a program")
    options = ("-B", "-e", "cs:u", form)
    assert "no-such-program: command not found" in refused(*options, "no-such-program", status=127)
    assert "./text: Permission denied" in refused(*options, "./text", status=126)
    assert (contents(OUT), contents(OUT + ".old")) == before


@FORMS
@pytest.mark.parametrize("name", ["data.csv", "data", "data.1", "notes"])
def test_folder_with_the_users_file_is_left_alone(form, name):
    os.mkdir(OUT)
    Path(OUT, name).write_text("a,b")
    assert "is not a recording" in refused(form, "touch", "ran")
    assert contents(OUT) == {name: b"a,b"}


@pytest.mark.parametrize("path", [OUT, OUT + ".old"])
def test_users_file_inside_a_recording_is_left_alone(path):
    record_calls(1, "--threads")
    record_calls(2, "--threads")
    Path(path, "data.csv").write_text("a,b")
    assert "it holds data.csv" in refused("--threads", "touch", "ran")
    assert contents(path)["data.csv"] == b"a,b"


@FORMS
def test_other_file_and_link_are_left_alone(form):
    Path("thesis.tex").write_text("\\begin{document}")
    os.symlink("thesis.tex", "link")
    assert "not a recording" in refused("-o", "thesis.tex", form, "true")
    assert "symbolic link" in refused("-o", "link", form, "true")
    assert contents("thesis.tex") == b"\\begin{document}"


def test_users_file_with_the_hidden_name_is_left_alone():
    Path(f".{OUT}.staged").write_text("mine")
    assert f".{OUT}.staged" in refused("true")
    assert contents(f".{OUT}.staged") == b"mine"


@FORMS
def test_second_recorder_is_refused(form, start):
    first = start(*recorder(form, "-B", *breakpoint_event(), "calls", 9, "-w", "gate"))
    wait_for_recording(first)
    for other in ("--threads", "--no-threads"):
        assert "another recorder is writing" in refused(other, "touch", "ran")
    Path("gate").touch()
    finish(first)
    assert samples() == 9


@FORMS
def test_one_of_many_simultaneous_recorders_wins(form, start):
    command = recorder(form, "-B", "-m16K", *breakpoint_event(), "calls", 9, "-w", "gate")
    rivals = [start(*command) for _ in range(6)]
    wait_until(lambda: sum(rival.poll() is None for rival in rivals) <= 1)
    Path("gate").touch()
    assert sorted(rival.wait() for rival in rivals) == [0] + [125] * 5
    assert samples() == 9


@FORMS
def test_empty_file_and_trailing_slash(form):
    Path("made-by-mktemp").touch()
    record_calls(5, form, "-o", "made-by-mktemp")
    record_calls(6, "--threads", "-o", "new/")
    assert (samples("made-by-mktemp"), samples("new")) == (5, 6)
    assert sorted(os.listdir()) == ["made-by-mktemp", "new"]


@pytest.mark.root
def test_empty_mount_point_is_used_in_place(mount):
    point = mount("-t", "tmpfs", "none")
    (point / "lost+found").mkdir()
    record("-o", point, "--threads", "no-such-program", status=127)
    assert os.listdir(point) == ["lost+found"]
    record_calls(7, "--threads", "-o", point)
    assert "cannot be renamed" in refused("-o", point, "--threads", "true")
    assert samples(point) == 7


@pytest.mark.root
def test_unwritable_path_is_named(nobody):
    os.mkdir("closed", 0o755)
    assert "closed/x: Permission denied" in refused("-o", "closed/x", "true", **nobody)


def test_files_are_private():
    record("--threads", "--summary", "summary", "true", umask=0)
    record("-o", "single", "true", umask=0)
    assert os.stat(OUT).st_mode & 0o777 == 0o700
    for file in ["single", "summary", *Path(OUT).iterdir()]:
        assert os.stat(file).st_mode & 0o777 == 0o600
