"""The cues that a token gets from the other mentions of its word, once a first pass has labelled its passage.

Two mentions are of one word if they fold alike. A passage of one sentence gives no cues. A token's *lead* is the score
of its label, with the step from the label before, less the best such score of any other kind. It may get three cues:

- A *vote* for the kind of the other mention that has the greatest lead, among those in entities. The first wins a tie.
- A *pair*, if elsewhere its word goes on with an entity from the same word as here. It has the first such one's kind.
- A *case*, if its word is in lower case elsewhere, or has a capital inside a sentence, and here it does not.
"""

from enum import IntEnum


class Initial(IntEnum):
    """An initial says how a token begins."""

    LOWER = 0
    CAPITAL = 1
    UNCASED = 2
    FIRST_CAPITAL = 3  # of a sentence's first token. Votes and pairs count it as CAPITAL


# The cues are numbered with the cases first, as 4 * initial + 2 * (a capital elsewhere) + (lower case elsewhere).
N_CASES = 16
# Each kind's votes follow, as 4 * initial + 2 * is_usual + is_surer, and then its pairs by their initial. A vote is
# usual if as many other mentions have that kind as are outside all entities, and surer if it has the greater lead.
N_VOTES = 12
CUES_PER_KIND = N_VOTES + 3


def count_cues(n_kinds: int) -> int:
    return N_CASES + n_kinds * CUES_PER_KIND
