"""The reference side of contract/text.py."""

from . import columns, indexes, items, pieces, sentences, tokenizer, tokens


class TextKernels:
    token_reader = staticmethod(tokens.TokenReader)
    item_reader = staticmethod(items.ItemReader)
    string_index = staticmethod(indexes.StringIndex)
    piece_index = staticmethod(pieces.PieceIndex)
    view_chain = staticmethod(pieces.ViewChain)
    template_index = staticmethod(indexes.TemplateIndex)
    cutter = staticmethod(tokenizer.Cutter)
    segmenter = staticmethod(sentences.Segmenter)
    find_tokens = staticmethod(tokenizer.find_tokens)
    place_spans = staticmethod(tokenizer.place_spans)
    list_entities = staticmethod(tokenizer.list_entities)
    list_tokens = staticmethod(tokens.list_tokens)
    name_labels = staticmethod(tokens.name_labels)
    scan = staticmethod(columns.scan)
    gather = staticmethod(columns.gather)
    splice = staticmethod(columns.splice)
