"""python-crfsuite's interface, on fastcrf's kernels."""

from ._errors import CRFSuiteError
from ._items import ItemSequence
from ._tagger import Tagger
from ._trainer import BaseTrainer, Trainer

CRFSUITE_VERSION = "0.12.2"  # the one whose behaviour and files this follows

__all__ = ["CRFSUITE_VERSION", "BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]
