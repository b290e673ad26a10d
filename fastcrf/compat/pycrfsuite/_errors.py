"""The exceptions that python-crfsuite's callers catch."""


class CRFSuiteError(Exception):
    """An exception that exists only for programs that catch it.

    fastcrf itself raises ValueError or OSError, with the cause.

    Parameters
    ----------
    code : int
        A status code, which is kept as the attribute `code`.
    """

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class ItemError(TypeError, ValueError):
    """An item or a label is bad. python-crfsuite raises TypeError for that, and the rest of fastcrf ValueError."""
