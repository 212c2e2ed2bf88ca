from functools import partial

from recognizer.storage import CHECKPOINT
from synthgen.common.output import output_folder

run_folder = partial(output_folder, scratch=[CHECKPOINT])
