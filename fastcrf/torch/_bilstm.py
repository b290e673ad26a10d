"""The BiLSTM-CRF (Huang, Xu and Yu, 2015)."""

from typing import Any

import torch
from torch import Tensor, nn

from ._checks import refuse
from ._layer import CRF


def _reordered(values: Tensor, order: Tensor) -> Tensor:
    """Put each row of B x T x D `values` in its order, from the B x T `order`."""
    return values.gather(1, order[..., None].expand_as(values))


def _run_in_order(lstm: nn.LSTM, vectors: Tensor, ranks: Tensor) -> Tensor:
    """Feed each row's tokens to the LSTM by rising rank, and put the states back in the tokens' places."""
    order = ranks.argsort(1)
    states, _ = lstm(_reordered(vectors, order))
    return _reordered(states, order.argsort(1))


class BiLSTMCRF(nn.Module):
    """A whole tagger: an embedding, an LSTM in each direction, a linear layer that scores the tags, and a CRF layer.

    Parameters
    ----------
    vocab_size : int
        The number of token ids, which are the integers from 0 up.
    embedding_dim : int
        The length of a token's vector.
    hidden_dim : int
        The number of units in each direction's LSTM.
    num_labels : int
        The number of tags.
    padding_idx : int or None, default=0
        The id that pads the rows of a batch.
    dropout : float, default=0.0
        The probability of dropping a value in training, before and after the LSTMs.
    constraints : (transitions, start, end), default=None
        As in `CRF`.

    Attributes
    ----------
    crf : CRF
        The CRF layer, with `batch_first=True`. Pass it the result of `forward` for marginals and other queries.

    Examples
    --------
    >>> import torch
    >>> from fastcrf.torch import BiLSTMCRF
    >>> model = BiLSTMCRF(vocab_size=10, embedding_dim=4, hidden_dim=4, num_labels=3)
    >>> tokens = torch.tensor([[5, 8, 2], [7, 0, 0]])
    >>> model.neg_log_likelihood(tokens, torch.tensor([[1, 2, 0], [1, 0, 0]])).backward()
    >>> [len(tags) for tags in model.viterbi_decode(tokens)]
    [3, 1]
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_dim: int,
        hidden_dim: int,
        num_labels: int,
        padding_idx: int | None = 0,
        *,
        dropout: float = 0.0,
        constraints: Any = None,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_dim, padding_idx)
        # Two LSTMs on reordered tokens are faster on a CPU than one on a packed batch, and take any mask.
        self.forward_lstm = nn.LSTM(embedding_dim, hidden_dim, batch_first=True)
        self.backward_lstm = nn.LSTM(embedding_dim, hidden_dim, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.projection = nn.Linear(2 * hidden_dim, num_labels)
        self.crf = CRF(num_labels, batch_first=True, constraints=constraints)

    def _default_mask(self, tokens: Tensor) -> Tensor:
        """Mask each row on from its first word to its last, so that a `padding_idx` between words counts as a token."""
        if tokens.dim() == 1 or self.embedding.padding_idx is None:
            return torch.ones_like(tokens, dtype=torch.bool)
        is_word = tokens != self.embedding.padding_idx
        from_first_word = is_word.cumsum(1) > 0
        to_last_word = is_word.flip(1).cumsum(1).flip(1) > 0
        return from_first_word & to_last_word

    def _score(self, tokens: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Compute the emissions, and return them and the mask as a batch."""
        if tokens.dim() not in (1, 2) or (mask is not None and mask.shape != tokens.shape):
            raise ValueError(f"tokens has shape {tuple(tokens.shape)}; expected (T,) or (B, T), and a mask of the same")
        mask = torch.atleast_2d(self._default_mask(tokens) if mask is None else mask)
        tokens = torch.atleast_2d(tokens)
        is_on = mask.bool()
        vocab_size = self.embedding.num_embeddings
        is_unknown = is_on & ((tokens < 0) | (tokens >= vocab_size))
        refuse(is_unknown, f"a token's id is from 0 to {vocab_size - 1}", lambda _, token: f", token {token}")
        if not tokens.numel():  # an LSTM refuses an empty batch
            no_states = self.embedding.weight.new_zeros(*tokens.shape, self.projection.in_features)
            return self.projection(no_states), mask

        vectors = self.dropout(self.embedding(tokens.masked_fill(~is_on, 0)))
        n_tokens = tokens.shape[1]
        positions = torch.arange(n_tokens, device=tokens.device)
        padding_ranks = n_tokens + positions  # each LSTM meets the padding last, so that it affects no token
        forward_states = _run_in_order(self.forward_lstm, vectors, torch.where(is_on, positions, padding_ranks))
        backward_states = _run_in_order(self.backward_lstm, vectors, torch.where(is_on, -positions, padding_ranks))
        states = torch.cat([forward_states, backward_states], 2)
        return self.projection(self.dropout(states)), mask

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute the emissions: a score for each tag at each token.

        Parameters
        ----------
        tokens : Tensor of shape (T,) or (B, T)
            The token ids of one sentence, or of a batch of B sentences that are padded to T tokens.
        mask : Tensor shaped like `tokens`, default=None
            On for the tokens that count. By default every token of a single sentence counts, and a batch's padding is
            the run of `padding_idx` at either end of each row.

        Returns
        -------
        emissions : Tensor of shape (T, num_labels) or (B, T, num_labels)
            Those of the padding mean nothing.

        Raises
        ------
        ValueError
            If a shape is wrong, or the id of a token that counts is outside the vocabulary.
        """
        emissions, _ = self._score(tokens, mask)
        return emissions[0] if tokens.dim() == 1 else emissions

    def neg_log_likelihood(self, tokens: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute the loss to train on: -log p(tags | tokens), summed over the batch.

        Parameters
        ----------
        tokens, mask : Tensor
            As in `forward`.
        tags : Tensor shaped like `tokens`
            The true tags. Those of the padding are ignored.

        Returns
        -------
        loss : Tensor
            A scalar.
        """
        emissions, mask = self._score(tokens, mask)
        return -self.crf(emissions, tags[None] if tokens.dim() == 1 else tags, mask)

    @torch.no_grad()
    def viterbi_decode(self, tokens: Tensor, mask: Tensor | None = None) -> list[Any]:
        """Find the best tags.

        Parameters
        ----------
        tokens, mask : Tensor
            As in `forward`.

        Returns
        -------
        tags : list of int, or list of lists of int
            One sentence's tags, or for a batch a list for each row, without its padding.
        """
        paths = self.crf.decode(*self._score(tokens, mask))
        return paths[0] if tokens.dim() == 1 else paths
