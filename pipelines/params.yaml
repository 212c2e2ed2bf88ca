# A file in pipelines/profiles/, which holds every other parameter. `make run PROFILE=` sets it.
profile: quick
# A preset in recognizer/presets/. `make run MODEL=` sets it.
model: compact
# The folder that holds IAM, absolute or from the project's root. `make run IAM=` sets it.
# While the default, pipelines/iam, holds no data, the quick profile uses a stand-in.
iam: pipelines/iam
# recognizer/presets pretrains `model`. A model's folder, such as recognizer/shipped, takes the place of pretraining.
# `make run START=` sets it.
start: recognizer/presets
