"""The one exception that means "your input is at fault, not the program"."""


class InputError(Exception):
    """A file, model or option cannot be used. The message is one line and names the cause."""
