"""The error that users can mend themselves."""


class InputError(ValueError):
    """A file, name or setting is wrong. The message names it and says what to do."""
