"""Stand-ins for python-crfsuite and sklearn-crfsuite. docs/migrating.md lists how they differ from the originals."""

from ._aliases import install

__all__ = ["install"]
