"""Times every public function, through each interface that has it, beside a peer. See docs/speed.md."""

import argparse
import compileall
import os
import pkgutil
import tempfile
from itertools import product
from pathlib import Path

from bench import harness
from bench.wide.inputs import SIZES
from bench.wide.stage import Stage
from bench.wide.times import INTERFACES, Results

PARTS = ("blocking", "lookups", "embedding", "linking", "targets")
_PUBLIC = """
SELECT proname FROM pg_proc p JOIN pg_depend ON objid = p.oid JOIN pg_extension e ON e.oid = refobjid
WHERE extname = 'pgentity' AND pronamespace = extnamespace
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="targets needs PGENTITY_DATA"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=[*SIZES])
    parser.add_argument(
        "--through", nargs="+", choices=INTERFACES, default=INTERFACES, help="SQL always runs"
    )
    args, results = parser.parse_args(), Results()
    # As pip leaves an installed package, or each command would compile its own imports.
    for folder in ("bench", "client", "embedder", "plpython"):
        compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1)
    harness.print_machine()
    for name in args.sizes:
        print(f"{name}: {SIZES[name]}")
    with harness.scratch_server() as server, harness.connect(server) as connection:
        for part, size in product(args.parts, args.sizes):
            if part == "targets" and "PGENTITY_DATA" not in os.environ:
                continue
            with tempfile.TemporaryDirectory() as folder:
                stage = Stage(server, connection, Path(folder), size, args.through, results)
                pkgutil.resolve_name(f"bench.wide.{part}:run")(stage)
        public = {name for (name,) in connection.execute(_PUBLIC)}
    results.show()
    if missed := public - results.functions():
        print(f"\nNot timed: {', '.join(sorted(missed))}")


if __name__ == "__main__":
    main()
