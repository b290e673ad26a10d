"""Stand-ins for python-crfsuite, sklearn-crfsuite and pydensecrf. The guide to migrating lists how they differ."""

from ._aliases import install

__all__ = ["install"]
