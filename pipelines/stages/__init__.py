"""One module for each stage of dvc.yaml, with a function `run(job, folder)` that fills the stage's folder."""
