PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
TORCH := torch==2.13.0

# Between them, these use every dependency.
LOWEST_TESTS := tests/client/test_files.py tests/matching/test_pairing.py tests/client/test_sqlalchemy.py tests/client/test_demo.py \
  tests/linking/test_linking_encoder.py \
  tests/embedders/test_embedders.py::test_subword_vectors_are_those_of_fasttext \
  tests/embedders/test_embedders.py::test_word_vectors_block_without_help_from_spelling \
  tests/embedders/test_embedders.py::test_sbert_is_fine_tuned_only_when_asked \
  tests/runtime/test_ray.py::test_partitions_and_rules_give_the_same_rows

.PHONY: demo test test-lowest bench

demo: .venv/made
	$(BIN)/pgentity demo

test: .venv/made-test .venv/dbt/made
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

# For every test: make test-lowest LOWEST_TESTS=tests
test-lowest: .venv/lowest/made
	.venv/lowest/bin/python -m pytest -q -p no:cacheprovider $(LOWEST_TESTS)

bench: .venv/made-bench
	$(BIN)/python -m bench.matching.speed

# On Linux, plain torch brings gigabytes of CUDA libraries. Take a CPU build from pip's own sources, or else
# from PyTorch's through uv. Where there is none, the next step installs the plain one.
.venv/made: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -c 'import torch' 2>/dev/null || $(PIP) install '$(TORCH)+cpu' 2>/dev/null \
	  || { $(PIP) install uv && $(BIN)/uv pip install --quiet --python $(BIN)/python --torch-backend cpu '$(TORCH)'; } \
	  || true
	$(PIP) install --editable .
	touch $@

# In an environment of its own, as dbt pins old versions of packages that others need.
.venv/dbt/made: .venv/made
	$(PYTHON) -m venv .venv/dbt
	.venv/dbt/bin/pip install --disable-pip-version-check --quiet 'dbt-core>=1.11,<1.12' dbt-postgres
	touch $@

.venv/lowest/made: .venv/made-test tests/support/lowest.py
	rm -rf .venv/lowest
	$(BIN)/python tests/support/lowest.py .venv/lowest
	touch $@

.venv/made-%: .venv/made
	$(PIP) install --editable '.[$*]'
	touch $@
