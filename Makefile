# make run [PROFILE=NAME] [IAM=FOLDER] [MODEL=PRESET] [START=FOLDER]   the whole pipeline; see docs/pipeline.md
# make test      lint, types and tests
# make shipped   retrain the model that ships in the package
# make finder    retrain the line finder that ships in the package
PYTHON ?= python3
INSTALLED := .venv/.installed
IN_VENV := PATH="$$PWD/.venv/bin:$$PATH"

# Recipes read these from the environment, so that a path needs no quoting here.
export PROFILE IAM MODEL START

.PHONY: run test shipped finder install

run: $(INSTALLED)
	@$(IN_VENV) python -m pipelines configure --profile "$$PROFILE" --iam "$$IAM" --model "$$MODEL" --start "$$START"
	@$(IN_VENV) RESULTS_FOLLOW=1 dvc repro
	@$(IN_VENV) python -m pipelines results

test: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	$(IN_VENV) python -m pytest

shipped: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro ship

finder: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro finder

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[pipeline,dev]"
	@touch $@
