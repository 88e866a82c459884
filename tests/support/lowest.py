"""Makes an environment with the lowest version that pyproject.toml allows of Python and of each dependency.

`make test-lowest` runs it as `python tests/support/lowest.py FOLDER`. Each bound is pinned exactly, so one
that cannot be installed beside the others is an error.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from pgentity.provisioning import fetch

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [name for name in PROJECT["optional-dependencies"] if name not in ("test", "bench")]
# A later pandas refuses the oldest SQLAlchemy.
TEST_TOOLS = ("hypothesis", "import-linter", "pandas==2.2.3", "playwright", "pytest")


def lowest(allowed: SpecifierSet) -> str:
    (version,) = (bound.version for bound in allowed if bound.operator == ">=")
    return version


def requirements() -> list[Requirement]:
    """All that a user may install."""
    optional = [line for extra in EXTRAS for line in PROJECT["optional-dependencies"][extra]]
    return [Requirement(line) for line in PROJECT["dependencies"] + optional]


def make_environment(folder: Path) -> None:
    bounds = {package.name: lowest(package.specifier) for package in requirements()}
    python = lowest(SpecifierSet(PROJECT["requires-python"]))
    # From conda-forge, as PyPI's Linux wheels of PyTorch bring gigabytes of CUDA libraries.
    fetch(folder, [f"python={python}", f"pytorch-cpu=={bounds['torch']}", "uv"])
    # That build needs the C++ library that comes with it, and a wheel could load the system's first.
    for library in folder.glob("lib/libstdc++.so.6"):
        preload = folder / f"lib/python{python}/site-packages/preload.pth"
        preload.write_text(f"import ctypes; ctypes.CDLL({str(library)!r})\n")
    subprocess.run(
        [
            *(folder / "bin/uv", "pip", "install", "--quiet", "--python", folder / "bin/python"),
            *("--editable", f"{ROOT}[{','.join(EXTRAS)}]", *TEST_TOOLS),
            *(f"{name}=={version}" for name, version in bounds.items()),
        ],
        check=True,
    )


if __name__ == "__main__":
    make_environment(Path(sys.argv[1]).resolve())
