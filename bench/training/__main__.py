"""Trains the ranker that ships, and for each family of real sets one that saw nothing of that family.

    python -m bench.training FOLDER [--ship] [--only NAME ...]

The benchmarks take FOLDER as --rankers. With --ship, the one that saw every family goes into the package.
FOLDER also keeps the examples and the ranker of generated tables, which a second run uses again.
"""

import argparse
import pickle
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch

from bench.training.examples import example_of
from bench.training.scenarios import GENERATED, TRAINING_SETS, recipes
from bench.training.stages import Fitted, new_ranker, refitted, train_context, train_member, unfitted
from pgentity_engine.matching.scoring.network import SHIPPED, Member, Ranker, read_ranker, write_ranker

# Steps and learning rates. After each stage on generated tables, the jobs' statistics are fitted again.
_GENERATED_STAGES, _REAL_STAGE, _CONTEXT_STAGE = [(2500, 6e-3), (10_000, 6e-3)], (6000, 3e-3), (3000, 6e-3)

# Forked processes share the examples, which take gigabytes.
_fitted: list[Fitted] = []


def _example(folder: Path, name: str) -> Path:
    if not (path := folder / "examples" / f"{name}.pickle").exists():
        example = example_of(recipes()[name](), crc32(name.encode()), folder / "untrained.safetensors")
        path.write_bytes(pickle.dumps(example))
    return path


def _in_parallel(work: Callable[[Any], Any], inputs: Iterable[Any]) -> list[Any]:
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        return list(pool.map(work, inputs))


def _refit(ranker: Ranker, number: int) -> tuple[np.ndarray, ...]:
    return refitted(ranker, _fitted[number].example)[1:]


def _refit_all(ranker: Ranker) -> None:
    parts = _in_parallel(partial(_refit, ranker), range(len(_fitted)))
    _fitted[:] = [Fitted(each.example, *part) for each, part in zip(_fitted, parts, strict=True)]


def _on_generated_tables(start: Ranker, stage: tuple[int, float], nth: int) -> Member:
    return train_member(start, [each for each in _fitted if each.example.family == GENERATED], *stage, nth)


def _finish(folder: Path, start: Ranker, name: str) -> None:
    fitted = [each for each in _fitted if name != f"without_{each.example.family}"]
    members = [train_member(start, fitted, *_REAL_STAGE, nth) for nth in range(len(start.members))]
    ranker = train_context(start._replace(members=members), fitted, *_CONTEXT_STAGE)
    (path := folder / f"{name}.safetensors").write_bytes(write_ranker(ranker))
    print(path, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    parser.add_argument("--only", nargs="+", default=["all", *(f"without_{name}" for name in TRAINING_SETS)])
    args = parser.parse_args()
    (args.folder / "examples").mkdir(parents=True, exist_ok=True)
    (args.folder / "untrained.safetensors").write_bytes(write_ranker(new_ranker()))
    torch.set_num_threads(1)
    paths = _in_parallel(partial(_example, args.folder), recipes())
    _fitted.extend(map(unfitted, filter(None, (pickle.loads(path.read_bytes()) for path in paths))))
    print(
        f"{len(_fitted)} scenarios, {sum(each.example.matches.size for each in _fitted):,} pairs", flush=True
    )
    if not (path := args.folder / "generated.safetensors").exists():
        ranker = new_ranker()
        for number, stage in enumerate(_GENERATED_STAGES):
            if number:
                _refit_all(ranker)
            members = _in_parallel(partial(_on_generated_tables, ranker, stage), range(len(ranker.members)))
            ranker = ranker._replace(members=members)
        path.write_bytes(write_ranker(ranker))
    _refit_all(start := read_ranker(path.read_bytes()))
    _in_parallel(partial(_finish, args.folder, start), args.only)
    if args.ship:
        shutil.copyfile(args.folder / "all.safetensors", SHIPPED)


if __name__ == "__main__":
    main()
