"""The cues of contract/context.py.

Only a word that is in an entity somewhere, or has a capital, can give a cue. Those few enter a small table, and then
every token looks for its word there.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..memory cimport require
from ..text.declarations cimport fcrf_mix
from ..text.reading cimport StringBuffer
from ..text.tokens cimport TokenBuffer, borrow_tokens
from ..text.traits cimport BEGINS_LOWER, BEGINS_UPPER, CASE_BITS, traits_of
from ..text.utf8 cimport Text
from ..text.views cimport ViewChain
from .answers cimport HeldLattice

import numpy as np

from fastcrf._kernels.contract import context, sentences
from fastcrf._kernels.contract.text import FOLDING_VIEWS

cdef enum:  # as in the contract's `Initial`
    LOWER = 0
    CAPITAL = 1
    UNCASED = 2
    FIRST_CAPITAL = 3
    INITIAL_BITS = 3
    IS_FIRST = 4  # beside a token's initial

cdef int64_t N_CASES = context.N_CASES
cdef int64_t N_VOTES = context.N_VOTES
cdef int64_t CUES_PER_KIND = context.CUES_PER_KIND
cdef int64_t PASSAGE_TOKENS = sentences.PASSAGE_TOKENS


ctypedef struct Voter:  # a mention in an entity
    int32_t token  # or -1
    int32_t kind
    float lead
    int32_t n_alike  # the word's mentions of that kind


ctypedef struct Word:  # or a pair of words
    uint64_t key
    Voter first, second  # the two that have the greatest lead. Of a pair, the first two
    int32_t n_outside
    uint8_t initials  # a bit for each


ctypedef struct Table:
    int32_t *slots  # each is a word's number, from 1
    uint64_t mask
    Word *words
    int32_t count


ctypedef struct Mention:
    int32_t token, word


cdef inline int32_t *slot_of(const Table *table, uint64_t key) noexcept nogil:
    cdef uint64_t place = key & table.mask
    while table.slots[place] and table.words[table.slots[place]].key != key:
        place = (place + 1) & table.mask
    return table.slots + place


cdef inline Word *enter(Table *table, uint64_t key) noexcept nogil:
    cdef int32_t *slot = slot_of(table, key)
    cdef Word *word = table.words + table.count + 1
    if not slot[0]:
        table.count += 1
        slot[0] = table.count
        memset(word, 0, sizeof(Word))
        word.key = key
        word.first.token = word.second.token = -1
    return table.words + slot[0]


cdef inline void rank(Word *word, int64_t t, int32_t kind, float lead) noexcept nogil:
    cdef Voter voter = Voter(<int32_t>t, kind, lead, 0)
    if word.first.token < 0 or voter.lead > word.first.lead:
        word.second = word.first
        word.first = voter
    elif word.second.token < 0 or voter.lead > word.second.lead:
        word.second = voter


cdef inline const Voter *other_than(const Word *word, int64_t t) noexcept nogil:
    return &word.second if word.first.token == t else &word.first


cdef inline uint64_t pair_key(const uint64_t *traits, int64_t t) noexcept nogil:
    return fcrf_mix(traits[t - 1] >> CASE_BITS ^ 0x8ebc6af09c88c6e3ULL, traits[t] >> CASE_BITS ^ 0x589965cc75374cc3ULL)


cdef inline int append_cue(Buffer cues, int64_t token, int64_t number) except -1 nogil:
    (<Cue *>cues.extend(sizeof(Cue)))[0] = Cue(token, number)
    return 0


cdef int64_t end_of_passage(const int64_t *bounds, int64_t first, int64_t end_of_text) noexcept nogil:
    cdef int64_t last = first + 1
    while last < end_of_text and bounds[last] - bounds[first] < PASSAGE_TOKENS:
        last += 1
    return last


@cython.final
cdef class CueFinder:
    """It is one thread's working memory."""

    def __init__(self, rules, int64_t n_labels):
        require(len(rules.kinds) == n_labels > 0, "the rules of spans")
        self.memory = Memory()
        self.rules.kinds = self.memory.hold_indices(rules.kinds, -1, n_labels)
        self.rules.leaves = <int32_t *>self.memory.hold(rules.leaves, np.int32, n_labels)
        self.rules.needs = <int32_t *>self.memory.hold(rules.needs, np.int32, n_labels)
        self.n_labels = n_labels
        self.n_cues = context.count_cues(int(rules.kinds.max()) + 1)
        self.cues = Buffer()
        self.slots = Buffer()
        self.words = Buffer()
        self.mentions = Buffer()
        self.initials = Buffer()

    cdef float lead_of(self, const Passage *passage, int64_t t, bint is_first) noexcept nogil:
        cdef const float *emissions = passage.emissions + t * passage.stride
        cdef int32_t before = 0 if is_first else max(passage.path[t - 1], 0)
        cdef const float *steps = passage.transitions + before * passage.stride
        cdef int32_t label = max(passage.path[t], 0)
        cdef int32_t kind = self.rules.kinds[label]
        cdef float best = -INFINITY
        cdef float score
        cdef int64_t j
        for j in range(self.n_labels):
            score = emissions[j] if is_first else emissions[j] + steps[j]
            best = max(best, score if self.rules.kinds[j] != kind else -INFINITY)
        return (emissions[label] if is_first else emissions[label] + steps[label]) - best

    cdef int find(self, const Passage *passage, int64_t first_token) except -1 nogil:
        """Append a passage's cues. `first_token` is the number that they give its first token."""
        if passage.n_sentences < 2:
            return 0
        cdef int64_t n_tokens = passage.bounds[passage.n_sentences] - passage.bounds[0]
        cdef const uint64_t *traits = passage.traits
        cdef const int32_t *path = passage.path
        cdef const int32_t *kinds = self.rules.kinds
        cdef uint8_t *initials = <uint8_t *>self.initials.room(n_tokens + 1)
        cdef Mention *mentions = <Mention *>self.mentions.room((n_tokens + 1) * sizeof(Mention))
        cdef int64_t n_mentions = 0
        cdef int64_t k, s, t
        cdef int32_t kind

        # List the tokens whose words enter the table.
        for t in range(n_tokens):
            initials[t] = UNCASED - 2 * (traits[t] & BEGINS_LOWER != 0) - (traits[t] & BEGINS_UPPER != 0)
            mentions[n_mentions].token = <int32_t>t
            n_mentions += (kinds[max(path[t], 0)] >= 0) | (initials[t] == CAPITAL)
        for s in range(passage.n_sentences):
            t = passage.bounds[s] - passage.bounds[0]
            if passage.bounds[s + 1] > passage.bounds[s]:
                initials[t] = IS_FIRST | (FIRST_CAPITAL if initials[t] == CAPITAL else initials[t])

        cdef Table table
        table.mask = 63
        while table.mask < 8 * <uint64_t>n_mentions:
            table.mask = 2 * table.mask + 1
        table.slots = <int32_t *>self.slots.room(4 * (table.mask + 1))
        table.words = <Word *>self.words.room((2 * n_mentions + 1) * sizeof(Word))
        table.count = 0
        memset(table.slots, 0, 4 * (table.mask + 1))
        cdef Word *word
        cdef bint is_first
        for k in range(n_mentions):
            t = mentions[k].token
            word = enter(&table, traits[t] >> CASE_BITS)
            kind = kinds[path[t]] if path[t] >= 0 else -1
            if kind < 0:
                continue
            is_first = initials[t] & IS_FIRST
            rank(word, t, kind, self.lead_of(passage, t, is_first))
            if not is_first and self.rules.leaves[max(path[t - 1], 0)] == self.rules.needs[path[t]]:
                rank(enter(&table, pair_key(traits, t)), t, kind, 0)

        # List every mention of those words, and count them.
        n_mentions = 0
        for t in range(n_tokens):
            mentions[n_mentions] = Mention(<int32_t>t, slot_of(&table, traits[t] >> CASE_BITS)[0])
            n_mentions += mentions[n_mentions].word != 0
        for k in range(n_mentions):
            t = mentions[k].token
            word = table.words + mentions[k].word
            kind = kinds[max(path[t], 0)]
            word.initials |= 1 << (initials[t] & INITIAL_BITS)
            word.n_outside += kind < 0
            word.first.n_alike += kind == word.first.kind
            word.second.n_alike += kind == word.second.kind

        cdef const Voter *voter
        cdef int32_t pair
        cdef int64_t initial, vote
        cdef bint has_lower, has_capital, is_usual, is_surer
        for k in range(n_mentions):
            t = mentions[k].token
            word = table.words + mentions[k].word
            initial = initials[t] & INITIAL_BITS
            is_first = initials[t] & IS_FIRST
            has_lower = (initial == CAPITAL or initial == FIRST_CAPITAL) and word.initials & 1 << LOWER != 0
            has_capital = (initial == LOWER or initial == FIRST_CAPITAL) and word.initials & 1 << CAPITAL != 0
            if has_lower or has_capital:
                append_cue(self.cues, first_token + t, 4 * initial + 2 * has_capital + has_lower)
            voter = other_than(word, t)
            if voter.token < 0:
                continue
            if initial == FIRST_CAPITAL:
                initial = CAPITAL
            kind = kinds[max(path[t], 0)]
            is_usual = voter.n_alike - (kind == voter.kind) >= word.n_outside - (kind < 0)
            is_surer = voter.lead > self.lead_of(passage, t, is_first)
            vote = 4 * initial + 2 * is_usual + is_surer
            append_cue(self.cues, first_token + t, N_CASES + voter.kind * CUES_PER_KIND + vote)
            pair = 0 if is_first else slot_of(&table, pair_key(traits, t))[0]
            if pair and other_than(table.words + pair, t).token >= 0:
                kind = other_than(table.words + pair, t).kind
                append_cue(self.cues, first_token + t, N_CASES + kind * CUES_PER_KIND + N_VOTES + initial)
        return 0


cdef const uint64_t *traits_of_cells(StringBuffer cells, Memory memory) except NULL:
    cdef uint64_t *traits = <uint64_t *>memory.zeros(8 * cells.count())
    cdef ViewChain normalise = ViewChain(FOLDING_VIEWS[:1])
    cdef ViewChain lower = ViewChain(FOLDING_VIEWS[1:])
    cdef Buffer first = Buffer()
    cdef Buffer second = Buffer()
    cdef const int64_t *offsets = cells.offsets()
    cdef Text normal, folded
    cdef int64_t t
    with nogil:
        for t in range(cells.count()):
            normalise.apply(Text(cells.text.data + offsets[t], offsets[t + 1] - offsets[t]), first, &normal)
            lower.apply(normal, second, &folded)
            traits[t] = traits_of(normal, folded)
    return traits


def find_cues(tokens, given, best_path, rules):
    cdef HeldLattice lattice = HeldLattice(given, np.float32)
    cdef TokenBuffer buffer = borrow_tokens(tokens, len(tokens.columns))
    cdef CueFinder finder = CueFinder(rules, lattice.n_labels)
    cdef Memory memory = Memory()
    require(buffer.n_tokens == lattice.n_tokens == len(best_path) and not lattice.varying, "the lattice")
    cdef const int32_t *path = memory.hold_indices(best_path, -1, lattice.n_labels)
    cdef const uint64_t *traits = traits_of_cells(buffer.columns[0], memory)
    cdef const int64_t *bounds = <int64_t *>buffer.bounds.data
    cdef Passage passage
    cdef int64_t text, first, last, start
    passage.transitions = <float *>lattice.transitions
    passage.stride = lattice.n_labels
    for text in range(buffer.n_texts):
        first = buffer.text_bounds[text]
        while first < buffer.text_bounds[text + 1]:
            last = end_of_passage(bounds, first, buffer.text_bounds[text + 1])
            start = bounds[first]
            passage.bounds = bounds + first
            passage.n_sentences = last - first
            passage.traits = traits + start
            passage.path = path + start
            passage.emissions = <float *>lattice.emissions + start * lattice.n_labels
            finder.find(&passage, start)
            first = last
    return finder.cues.export(np.int64, True).reshape(-1, 2)
