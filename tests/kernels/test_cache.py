"""A damaged cache of compiled code costs a compilation and nothing else."""

import pytest

from kinlearn.kernels.jit import kernel


def double(value):
    return 2 * value


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_file_cut_short_is_written_again(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    kernel(double)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert kernel(double)(2) == 4
    mended = kernel(double)
    assert mended(3) == 6
    assert mended.stats.cache_hits
