class InputError(Exception):
    """A fault in what the user gave. Its text is the whole message."""
