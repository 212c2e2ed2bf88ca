class UserError(Exception):
    """A fault in the user's input. The message names the thing, the cause and the way out."""
