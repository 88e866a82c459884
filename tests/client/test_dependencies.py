"""A package that arrives only through another has no bound, and may stop arriving."""

import ast
import sys
from importlib.metadata import packages_distributions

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
