"""Trains the ranker that ships, and for each family of real sets one that saw nothing of that family.

    python -m bench.training FOLDER [--ship] [--only NAME ...]

The benchmarks take FOLDER as --rankers. With --ship, the one that saw every family goes into the package.
FOLDER also keeps the examples and the ranker of generated tables, which a second run uses again.
"""

import argparse
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from zlib import crc32

import torch

from bench.training.examples import Example, example_of
from bench.training.scenarios import GENERATED, TRAINING_SETS, recipes
from bench.training.stages import Fitted, new_ranker, refitted, train_context, train_pairs, unfitted
from pgentity_engine.matching.fitting.field_statistics import ROUNDS
from pgentity_engine.matching.scoring.network import SHIPPED, Ranker, read_ranker, write_ranker

# Steps and learning rates. After each stage on generated tables, the jobs' statistics are fitted again.
_GENERATED_STAGES, _REAL_STAGE, _CONTEXT_STAGE = [(2500, 6e-3), (10_000, 6e-3)], (8000, 3e-3), (3000, 6e-3)

_examples: list[Example] = []


def _example(folder: Path, name: str) -> Path:
    if not (path := folder / "examples" / f"{name}.pickle").exists():
        example = example_of(recipes()[name](), crc32(name.encode()), folder / "untrained.safetensors")
        path.write_bytes(pickle.dumps(example))
    return path


def _fitted(ranker: Ranker, examples: list[Example]) -> list[Fitted]:
    fitted = [*map(unfitted, examples)]
    for _ in range(ROUNDS - 1):
        fitted = [refitted(ranker, each) for each in fitted]
    return fitted


def _on_generated_tables() -> Ranker:
    """The start of every other ranker."""
    ranker, examples = new_ranker(), [example for example in _examples if example.family == GENERATED]
    for stage, (steps, rate) in enumerate(_GENERATED_STAGES):
        fitted = _fitted(ranker, examples) if stage else [*map(unfitted, examples)]
        ranker = train_pairs(ranker, fitted, steps, rate, stage)
    return ranker


def _finish(folder: Path, ranker: Ranker, fitted: list[Fitted], name: str) -> None:
    fitted = [each for each in fitted if name != f"without_{each.example.family}"]
    ranker = train_pairs(ranker, fitted, *_REAL_STAGE, len(_GENERATED_STAGES))
    ranker = train_context(ranker, [refitted(ranker, each) for each in fitted], *_CONTEXT_STAGE)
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
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        paths = list(pool.map(partial(_example, args.folder), recipes(), chunksize=8))
    _examples.extend(filter(None, (pickle.loads(path.read_bytes()) for path in paths)))
    print(f"{len(_examples)} scenarios, {sum(each.matches.size for each in _examples):,} pairs", flush=True)
    if not (path := args.folder / "generated.safetensors").exists():
        path.write_bytes(write_ranker(_on_generated_tables()))
    start = read_ranker(path.read_bytes())
    fitted = _fitted(start, _examples)
    # Forked processes share the examples, which take gigabytes.
    for names in (args.only[at : at + 2] for at in range(0, len(args.only), 2)):
        workers = [
            get_context("fork").Process(target=_finish, args=(args.folder, start, fitted, name))
            for name in names
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    if args.ship:
        shutil.copyfile(args.folder / "all.safetensors", SHIPPED)


if __name__ == "__main__":
    main()
