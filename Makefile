# make run [PROFILE=NAME] [IAM=FOLDER] [MODEL=PRESET] [START=FOLDER]   the whole pipeline; see docs/pipeline.md
# make test      lint, types and tests
# make shipped, make general, make finder   retrain the synthetic model, the general one or the line finder
PYTHON ?= python3
INSTALLED := .venv/.installed
IN_VENV := PATH="$$PWD/.venv/bin:$$PATH"

# Recipes read these from the environment, so that a path needs no quoting here.
export PROFILE IAM MODEL START

.PHONY: run test shipped general finder install

run: $(INSTALLED)
	@$(IN_VENV) python -m pipelines configure --profile "$$PROFILE" --iam "$$IAM" --model "$$MODEL" --start "$$START"
	@$(IN_VENV) RESULTS_FOLLOW=1 dvc repro
	@$(IN_VENV) python -m pipelines results

test: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	$(IN_VENV) OMP_NUM_THREADS=1 python -m pytest --numprocesses auto --dist loadfile

shipped: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro synthetic

general: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro --single-item collections general

finder: $(INSTALLED)
	$(IN_VENV) dvc --cd pipelines/shipped repro --single-item collections finder

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[pipeline,dev]"
	@touch $@
