# Every target sets up what it needs: uv, then Python and the dependencies in .venv.

TOOLS := $(CURDIR)/.tools
UV := $(shell command -v uv 2>/dev/null || echo "$(TOOLS)/bin/uv")
RUN := "$(UV)" run --quiet

.PHONY: demo test lowest lint wheel notebooks bench uv

demo: uv
	$(RUN) bayesmodels run configs/coin.toml --out results/coin
	$(RUN) bayesmodels run configs/michelson.toml --out results/michelson
	$(RUN) bayesmodels run configs/penguins.toml --out results/penguins

test: uv
	$(RUN) pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# The tests under the lowest version of each direct dependency that pyproject.toml allows.
lowest: uv
	$(RUN) --isolated --resolution lowest-direct pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: uv
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

wheel: uv
	UV="$(UV)" bash .ci/check-wheel

notebooks: uv
	$(RUN) jupyter execute $(NOTEBOOK_FLAGS) notebooks/*.ipynb

bench: uv
	$(RUN) --group bench python -m benchmarks $(ONLY)

# The private venv is made from outside the checkout: here, a pyenv that lacks the Python
# of .python-version would refuse to run at all.
uv:
	@test -x "$(UV)" || (cd / && env -u PYENV_VERSION -u PYENV_DIR python3 -m venv "$(TOOLS)" \
		&& "$(TOOLS)/bin/pip" install --quiet "uv>=0.8,<2")
