"""Cheap tests that let most tokens of ASCII pass by a tokenizer's joins and cuts."""

cimport cython

from .units cimport Units

from fastcrf._kernels.contract import cutting

cdef bytes VISIBLE = bytes(range(ord("!"), ord("~") + 1))
cdef bytes DIGITS = b"0123456789"
cdef bytes CAPITALS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"


cdef bytes members_of(str sort):
    """List the members in ASCII of a sort, or of a neighbour that is a letter or a digit."""
    return {"0": DIGITS, "A": CAPITALS, "a": CAPITALS.lower()}.get(sort, sort.encode("ascii", "ignore").strip())


cdef bytes hidden_by(bytes character):
    """List what a character of a remembered word may stand for."""
    return character + DIGITS if character == cutting.HIDDEN_DIGIT.encode() else character


@cython.final
cdef class Screen:
    """It errs on one side only: no join or cut changes a token that it lets pass."""

    def __init__(self, joins, cuts):
        for code in range(128):
            self.hidden[code] = ord(cutting.HIDDEN_DIGIT) if code in DIGITS else code
        self.add_joins(joins)
        self.add_cuts(cuts)

    cdef bytes spelling(self, str entry):
        """Give the ASCII that has the same units as an entry, or no bytes if there is none."""
        if entry.isascii() and entry.isprintable():
            return entry.replace(" ", "").encode()
        cdef Units units = Units()
        if self.by_signature is None:
            self.by_signature = {units.key_of(chr(code)): code for code in VISIBLE}
        key = units.key_of(entry)
        codes = [self.by_signature.get(key[at : at + 8]) for at in range(0, len(key), 8)]
        return b"" if None in codes else bytes(codes)

    cdef int add_signs(self, bytes firsts, bytes seconds, int sign) except -1:
        cdef uint8_t first, second
        for first in firsts:
            for second in seconds:
                self.signs[first << 7 | second] |= sign
        return 0

    cdef int add_joins(self, joins) except -1:
        """Mark, for each join, one place between tokens that it cannot do without."""
        for rule in joins.rules:
            if rule == cutting.INITIALS:
                self.add_signs(CAPITALS, b".", TIE)
            elif rule == cutting.ACRONYMS:
                self.add_signs(b".", CAPITALS + CAPITALS.lower(), TIE)
            elif rule == cutting.URLS:
                self.add_signs(b":", b"/", TIE)
                self.add_signs(b"w", b".", TIE)
            else:
                first, second = rule[:2] if len(rule) == 2 or rule[2] == " " else rule[1:]
                self.add_signs(members_of(first), members_of(second), TIE)
        for entry in joins.known:
            spelled = self.spelling(entry)
            for at in range(len(spelled) - 1, 0, -1):
                if not spelled[at - 1 : at + 1].isalnum():
                    self.add_signs(spelled[at - 1 : at], spelled[at : at + 1], TIE)
                    break
        return 0

    @cython.wraparound(True)
    cdef int add_cuts(self, cuts) except -1:
        cdef bytes spelled
        for first, second in cuts.pairs:
            self.add_signs(members_of(first), members_of(second), PAIR)
            self.has_pairs |= (first + second).isascii()
        for entry in cuts.prefixes:
            spelled = self.spelling(entry)
            self.add_signs(spelled[:1], spelled[1:2] or VISIBLE, PREFIX)
        for entry in cuts.suffixes + cuts.name_suffixes:
            spelled = self.spelling(entry)[::-1]
            self.add_signs(spelled[1:2] or VISIBLE, spelled[:1], SUFFIX)
        for entry in cuts.words:
            spelled = self.spelling(entry)
            if len(spelled) > 1:
                self.add_signs(hidden_by(spelled[:1]), hidden_by(spelled[1:2]), WORD_START)
                self.add_signs(hidden_by(spelled[-2:-1]), hidden_by(spelled[-1:]), WORD_END)
                self.words[self.word_place(spelled, len(spelled))] = True
        return 0
