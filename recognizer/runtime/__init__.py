"""Devices, distributed training and workers."""
