"""Errors that a user can act on. The command line prints each as one line."""


class DriftlineError(Exception):
    """The message names the cause and, where there is one, the remedy."""
