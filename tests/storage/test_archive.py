import errno
import io
import json
import math
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import kinlearn as kl
from kinlearn.inputs import InputError
from kinlearn.storage import archive as storage
from kinlearn.storage.atomic import atomic_write

TREE = {
    "name": "é",
    "big": 2**127 + 1,
    "parts": [{"gram": np.arange(6.0).reshape(2, 3)}, -math.inf],
}


def write_archive(path, tree):
    with atomic_write(path) as file:
        storage.write_archive(file, tree)


def read_archive(path):
    return storage.read_archive(io.BytesIO(path.read_bytes()))[0]


def same(left, right):
    if isinstance(left, np.ndarray):
        return (left.dtype, left.shape, left.tobytes()) == (
            right.dtype,
            right.shape,
            right.tobytes(),
        )
    if isinstance(left, dict):
        return list(left) == list(right) and same(list(left.values()), list(right.values()))
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    return repr(left) == repr(right)


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "model", TREE)
    return tmp_path / "model"


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in (members | {name: content}).items():
            archive.writestr(member, data)


arrays = npst.arrays(
    st.sampled_from(["f8", "i8", "u4", "?"]), npst.array_shapes(min_dims=0, min_side=0, max_side=3)
)
trees = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | arrays,
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    max_leaves=8,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(trees)
def test_any_tree_comes_back(tmp_path_factory, tree):
    path = tmp_path_factory.getbasetemp() / "tree"
    write_archive(path, {"tree": tree})
    assert same(read_archive(path), {"tree": tree})


def test_a_file_from_the_first_release_opens():
    assert same(read_archive(Path(__file__).with_name("archive-v1.npz")), TREE)


def test_it_is_an_npz_at_exactly_the_path_given(path):
    assert list(path.parent.iterdir()) == [path]
    with np.load(path, allow_pickle=False) as members:
        assert members["0"].shape == (2, 3)
    assert read_archive(path)["parts"][0]["gram"].flags.writeable


def test_every_cut_and_every_flipped_bit_is_refused(path):
    whole = path.read_bytes()
    cuts = [whole[:length] for length in range(len(whole))]
    flips = [
        whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]
        for at in range(len(whole))
        for bit in range(8)
    ]
    for damaged in cuts + flips:
        with pytest.raises(InputError):
            storage.read_archive(io.BytesIO(damaged))
    path.write_bytes(cuts[-1])
    with pytest.raises(InputError, match=r"cannot load .*model: it is"):
        kl.load(path)


def test_a_later_version_is_named(path):
    replace_member(path, "manifest.json", json.dumps({"format": "kinlearn", "version": 999}))
    with pytest.raises(InputError, match=r"version 999.*upgrade"):
        read_archive(path)


@pytest.mark.parametrize(
    ("descr", "shape", "cause"), [("<f8", (10**12,), "declares"), ("|O", (1,), "not a numeric")]
)
def test_huge_and_pickled_arrays_are_refused_unread(path, descr, shape, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    replace_member(path, "0.npy", header.getvalue())
    with pytest.raises(InputError, match=cause):
        read_archive(path)


def test_a_member_that_inflates_is_refused_unread(path):
    replace_member(path, "manifest.json", b" " * 10**7)
    with pytest.raises(InputError, match="declares more data"):
        read_archive(path)


@pytest.mark.parametrize("value", [{1: 2}, {3}, np.array(["a"]), print])
def test_what_would_not_come_back_is_refused(path, value):
    with pytest.raises(InputError, match="at metadata/0"):
        write_archive(path, {"metadata": [value]})
    assert same(read_archive(path), TREE)


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_archive(path, {"new": 1})
    assert same(read_archive(path), TREE)
    assert list(path.parent.iterdir()) == [path]


def test_a_process_that_dies_while_saving_leaves_the_old_file(path):
    script = (
        "import os, sys, numpy\n"
        "from kinlearn.storage import archive, atomic\n"
        "numpy.lib.format.write_array = lambda *args, **options: os._exit(9)\n"
        "with atomic.atomic_write(sys.argv[1]) as file:\n"
        "    archive.write_archive(file, {'new': numpy.ones(3)})"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert same(read_archive(path), TREE)
    assert list(path.parent.iterdir()) == [path] or sys.platform != "linux"


def test_a_save_removes_a_dead_writers_draft_but_not_a_living_ones(path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    path.with_name(".model.0123456789ab.tmp").write_bytes(b"half a model")
    own = path.with_name(".model.notes.tmp")
    own.write_bytes(b"not ours")
    with atomic_write(path) as living:
        storage.write_archive(living, TREE)
        living.flush()
        kl.Bandit().save(path)
    assert same(read_archive(path), TREE)
    assert set(path.parent.iterdir()) == {path, own}


def test_saving_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    write_archive(link, {"new": 1})
    assert read_archive(path) == {"new": 1}
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        write_archive(tmp_path / "no" / "model", {})
    with pytest.raises(InputError, match="folder"):
        write_archive(tmp_path, {})
    with pytest.raises(InputError, match="no such file"):
        kl.load(tmp_path / "absent")
