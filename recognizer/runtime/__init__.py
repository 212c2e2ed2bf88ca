"""Devices, distributed training and workers."""

import os

# Unless this is set when it loads, ONNX Runtime stores an identifier of the computer and reports to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
