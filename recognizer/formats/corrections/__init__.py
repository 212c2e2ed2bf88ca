"""A collection seen from outside: edits made in its files, folders of an earlier release, and its ground truth."""
