"""Damage, full disks, locks and the stored formats."""

import errno
import fcntl
import os
import shutil
import socket
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import ECHO, Command, history, outcome, run, summary
from hypothesis import given
from hypothesis import strategies as st

from es_controller import load_policy
from es_controller.cli import evaluate
from es_controller.errors import UsageError
from es_controller.formats.policy_file import POLICY
from es_controller.store.lock import hold_lock
from es_controller.store.run_folder import RunFolder

RESUME = "--out run --resume --workers 1"


@pytest.fixture
def copy(finished_run):
    return Path(shutil.copytree(finished_run, "run"))


def flip_a_byte(content):
    return content[:-100] + bytes([content[-100] ^ 1]) + content[-99:]


@pytest.mark.parametrize("damage", [lambda content: content[:2000], lambda content: b"", flip_a_byte])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(damage, copy, es_train, undisturbed):
    (copy / "checkpoint.h5").write_bytes(damage((copy / "checkpoint.h5").read_bytes()))
    with (copy / "history.csv").open("a") as file:
        file.write("41,65")
    assert "Using the checkpoint before it" in es_train(RESUME)
    assert outcome(copy) == undisturbed


def test_with_no_whole_checkpoint_nothing_is_overwritten(copy, es_train, undisturbed):
    for name in ("checkpoint.h5", "checkpoint.previous.h5"):
        (copy / name).write_bytes(b"junk")
    assert "--init run/best.h5" in es_train(RESUME, 2)
    for name in ("checkpoint.h5", "checkpoint.previous.h5"):
        (copy / name).unlink()
    assert "no checkpoint.h5" in es_train(RESUME, 2)
    assert outcome(copy) == undisturbed


def test_a_kill_between_the_two_renames_loses_nothing(copy):
    (copy / "checkpoint.h5").rename(copy / "checkpoint.h5.tmp")
    assert RunFolder(copy).read_checkpoint().description["progress"]["generations"] == 40


def test_a_history_saved_by_a_spreadsheet_is_not_lost(copy, es_train, undisturbed):
    clean = (copy / "history.csv").read_text()
    (copy / "history.csv").write_bytes(("\ufeff" + clean.replace("\n", "\r\n")).encode())
    es_train(RESUME)
    assert outcome(copy) == undisturbed
    (copy / "history.csv").write_text(clean.replace(",", ";"))
    assert "kept as history-edited-40.csv" in es_train(RESUME)
    assert (copy / "history-edited-40.csv").read_text() == clean.replace(",", ";")


def test_a_file_from_a_newer_version_says_so(copy, es_train):
    for name in ("best.h5", "checkpoint.h5"):
        with h5py.File(copy / name, "r+") as file:
            file.attrs["format_version"] = 99
    assert "from a newer es-controller" in es_train(RESUME, 2)
    assert "from a newer es-controller" in es_train("run", 2, evaluate.main)


@given(position=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_flipped_bit_is_noticed_or_harmless(position, bit, finished_run, tmp_path_factory):
    content, file = bytearray((finished_run / "best.h5").read_bytes()), tmp_path_factory.getbasetemp() / "flipped.h5"
    content[int(position * len(content))] ^= 1 << bit
    file.write_bytes(content)
    try:
        assert load_policy(file).act([0.1, 0.2]).tolist() == load_policy(finished_run).act([0.1, 0.2]).tolist()
    except UsageError as error:
        assert "flipped.h5" in str(error)


def test_oversized_and_malformed_policies_are_refused(copy):
    description, arrays = POLICY.read(copy / "best.h5")
    huge = description | {"architecture": description["architecture"] | {"hidden": [100_000] * 16}}
    for broken in (
        POLICY.encode(huge, arrays),
        POLICY.encode({}, arrays),
        POLICY.encode(description, arrays | {"params": np.full(6, np.nan)}),
    ):
        Path("broken.h5").write_bytes(broken)
        with pytest.raises(ValueError, match="malformed policy"):
            load_policy("broken.h5")
    with h5py.File(copy / "best.h5", "r+") as file:
        file.create_dataset("bomb", (10**12,), "f4", chunks=(1024,))
    with pytest.raises(ValueError, match="more than the file holds"):
        load_policy(copy)
    os.truncate(copy / "best.h5", 10**10)
    with pytest.raises(ValueError, match="at most 500 MB"):
        load_policy(copy)


def test_a_full_disk_is_a_clear_failure_with_the_last_checkpoint_whole(undisturbed, es_train):
    Path("disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", "disk"], capture_output=True).returncode:
        pytest.skip("cannot mount a small file system")
    try:
        command = Command(f"es-train {ECHO} --max-generations 40 --env-arg pause=0.001 --workers 1 --out disk/run")
        command.wait_for_generation("disk/run")
        while command.process.poll() is None:
            subprocess.run("cat /dev/zero >> disk/filler; sleep 0.05", shell=True, capture_output=True)
        assert "No space left on device" in command.finish(1).splitlines()[-1]
        assert RunFolder(Path("disk/run")).read_checkpoint().warning is None
        Path("disk/filler").unlink()
        es_train("--out disk/run --resume")
        assert outcome("disk/run") == undisturbed
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


def test_a_second_trainer_is_refused_and_a_stale_lock_is_no_obstacle():
    line = f"es-train {ECHO} --env-arg pause=0.002 {RESUME}"
    first = Command(line)
    first.wait_for_generation("run", 1)
    assert f"in use by another trainer (process {first.process.pid} " in run(line, 2)
    assert load_policy("run").params.any()
    first.kill_everything()
    run(f"{line} --max-generations {len(history('run')) + 1}")
    assert summary("run")["stop_reason"] == "max_generations"


def test_a_file_system_without_locks(monkeypatch, es_train, undisturbed):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    Path("run").mkdir()
    lock = Path("run/.lock")
    with hold_lock(lock):
        assert "in use" in es_train(f"{ECHO} {RESUME}", 2)
    lock.write_text("elsewhere 1 0")
    assert "on elsewhere" in es_train(f"{ECHO} {RESUME}", 2)
    os.utime(lock, (0, 0))
    with hold_lock(lock):
        assert socket.gethostname() in lock.read_text()
    lock.write_text(f"{socket.gethostname()} {os.getpid()} 0")  # the number of a dead trainer, since reused
    es_train(f"{ECHO} --max-generations 40 {RESUME}")
    assert outcome("run") == undisturbed
