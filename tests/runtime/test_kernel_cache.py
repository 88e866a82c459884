"""Compiled kernels are known by the text of their sources, as a container's image does not keep times."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pgentity_engine.runtime import kernel_cache

SAMPLE = """
from pgentity_engine.runtime import kernel_cache
from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.private import load_kernels_without_the_compiler

@kernel
def double(number):
    return 2 * number

load_kernels_without_the_compiler()
double(1)
print(kernel_cache.build_id(), len(double.stats.cache_hits))
"""


def test_a_build_outlasts_the_times_of_its_files_but_not_their_text(tmp_path):
    package = shutil.copytree(Path(kernel_cache.__file__).parents[1], tmp_path / "pgentity_engine")
    (sample := package / "sample.py").write_text(SAMPLE)

    def build_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-m", "pgentity_engine.sample"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    build, _ = build_and_hits()
    for source in package.rglob("*.py"):
        os.utime(source, (0, 0))
    assert build_and_hits() == [build, "1"]
    sample.write_text(SAMPLE.replace("2 *", "3 *"))
    os.utime(sample, (0, 0))
    other, hits = build_and_hits()
    assert (other != build, hits) == (True, "0")


def test_a_build_changes_with_the_constants_that_kernels_import(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "__file__", str(tmp_path / "runtime/kernel_cache.py"))
    (tmp_path / "sample.py").write_text("import numba\nfrom pgentity_engine.layout import (\n    WIDTH,\n)")
    builds = []
    for name, text in ("layout.py", "WIDTH = 1"), ("other.py", "WIDTH = 2"), ("layout.py", "WIDTH = 2"):
        (tmp_path / name).write_text(text)
        builds.append(kernel_cache.build_id())
    assert builds[0] == builds[1] != builds[2]


def test_a_server_copies_the_kernels_once_for_each_build(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    installed, private = tmp_path / "installed", tmp_path / "private"
    installed.mkdir()
    for build, time, expected in (("one", 1, "1"), ("one", 2, "1"), ("two", 2, "2")):
        (installed / "kernel").write_text(str(time))
        os.utime(installed, (time, time))
        kernel_cache.share_compiled(installed, private, build)
        assert (private / "kernel").read_text() == expected
