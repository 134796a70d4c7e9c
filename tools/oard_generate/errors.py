"""The generator's exceptions."""


class InputError(Exception):
    """An invalid option or file. The message is shown to the user."""


class SearchError(Exception):
    """A search failed or its result was rejected. The message is the recorded outcome code."""
