"""What a run does to a network after its last step."""
