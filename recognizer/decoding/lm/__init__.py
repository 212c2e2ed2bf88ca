"""What is known about text before it is read: the parts of the language models, and which characters to expect."""
