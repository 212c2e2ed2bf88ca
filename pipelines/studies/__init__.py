"""A study is a YAML file here: some runs that build on the pipeline's models, and the tables of their scores."""
