# make run [PROFILE=quick|cpu|gpu] [IAM=FOLDER]   the whole pipeline; see docs/pipeline.md
# make test                                      lint, types and tests
# make shipped                                   retrain the model that ships in the package
PYTHON ?= python3
INSTALLED := .venv/.installed
IN_VENV := PATH="$$PWD/.venv/bin:$$PATH"

# Recipes read these from the environment, so that a path needs no quoting here.
export PROFILE IAM

.PHONY: run test shipped install

run: $(INSTALLED)
	@$(IN_VENV) python -m pipelines configure --profile "$$PROFILE" --iam "$$IAM"
	@$(IN_VENV) RESULTS_FOLLOW=1 dvc repro
	@$(IN_VENV) python -m pipelines results

test: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	$(IN_VENV) python -m pytest

shipped: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[pipeline,dev]"
	@touch $@
