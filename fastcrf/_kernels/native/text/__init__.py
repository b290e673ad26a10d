"""The compiled side of contract/text.py. None of it depends on the instruction set."""

from .columns import gather, scan, splice
from .entities import list_entities, place_spans
from .items import ItemReader
from .pieces import PieceIndex
from .sentences import Segmenter
from .tables import StringIndex
from .tokenizer import Cutter, find_tokens
from .tokens import TokenReader, list_tokens, name_labels
from .views import ViewChain
from .words import TemplateIndex


class TextKernels:
    token_reader = TokenReader
    item_reader = ItemReader
    string_index = StringIndex
    piece_index = PieceIndex
    view_chain = ViewChain
    template_index = TemplateIndex
    cutter = Cutter
    segmenter = Segmenter
    find_tokens = staticmethod(find_tokens)
    place_spans = staticmethod(place_spans)
    list_entities = staticmethod(list_entities)
    list_tokens = staticmethod(list_tokens)
    name_labels = staticmethod(name_labels)
    scan = staticmethod(scan)
    gather = staticmethod(gather)
    splice = staticmethod(splice)
