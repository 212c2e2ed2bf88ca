"""The DVC pipeline: thin stages that call synthgen and recognizer. Run from the project's root."""
