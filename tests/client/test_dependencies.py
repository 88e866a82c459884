"""A package that arrives only through another has no bound, and may stop arriving."""

import ast
import sys
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
from packaging.utils import canonicalize_name

from lowest import ROOT, requirements


def imported(source):
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_import_is_of_a_declared_dependency():
    declared = {canonicalize_name(requirement.name) for requirement in requirements()}
    providers = packages_distributions()
    allowed = {module for module, names in providers.items() if declared & {*map(canonicalize_name, names)}}
    allowed |= {*sys.stdlib_module_names, "plpy", "pgentity", "pgentity_engine", "pgentity_plpython"}
    sources = [
        path for folder in ("client", "embedder", "plpython") for path in (ROOT / folder).rglob("*.py")
    ]
    assert {module for source in sources for module in imported(source)} - allowed == set()


def test_no_import_circle_passes_through_a_package_itself():
    """import-linter's contract compares only siblings, and so never a module with its own __init__.py."""
    graph = grimp.build_graph("pgentity", "pgentity_engine", "pgentity_plpython", cache_dir=None)
    TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()
