"""The CRF layer, which checks its arguments and hands them to _engines.py."""

from collections.abc import Iterable
from math import inf, nan
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._core.limits import MAX_LABELS, MAX_TOP_K
from .._core.settings import check_count, check_flag
from .._labels.schemes import constraints_of
from .._labels.spans import Span, SpanSpelling
from . import _cpu, _engines, _tensors
from ._chains import NO_TAG, Chains
from ._checks import ordered_labels, refuse, refuse_forbidden_steps, require_paths
from ._constraints import Constrained, digest_of, forbidden_by, refuse_unreachable
from ._initial import Initialised, draw_scores

REDUCTIONS = ("none", "sum", "mean", "token_mean")


def _restricted(chains: Chains, allowed: Tensor) -> Chains:
    return chains._replace(emissions=chains.emissions.masked_fill(~allowed, -inf))


class CRF(Constrained, Initialised):
    """A linear-chain CRF as a PyTorch layer, with pytorch-crf's arguments and parameters.

    Your network gives the emissions: a score for each tag at each token. The layer adds its own scores for adjacent
    tags, and for a sequence's first and last tag. A tag sequence's probability is proportional to exp(its total score).

    The shapes here are for B sequences that are padded to T tokens. Half-precision scores are summed in float32.

    Parameters
    ----------
    num_tags : int
        The number of tags, which are the integers from 0 up.
    batch_first : bool, default=False
        Whether B comes before T, in arguments and in results. By default T comes first.
    constraints : (transitions, start, end), default=None
        Boolean arrays, as `fastcrf.allowed_transitions` returns. What they mark False is forbidden in every method.
        These are no part of the `state_dict`, but those of `from_labels` are.
    validate : bool, default=True
        False skips the checks of values, which wait for the device. A tag that is out of range then gives a NaN loss,
        tags that break the constraints an infinite one, and a sequence with no allowed tags -100 or zeros. `decode`
        and `spans` still raise.

    Attributes
    ----------
    transitions : torch.nn.Parameter of shape (num_tags, num_tags)
        The scores of adjacent tags, indexed [from, to].
    start_transitions, end_transitions : torch.nn.Parameter of shape (num_tags,)
        The scores of a sequence's first tag, and of its last.
    labels : tuple
        Each tag's label. Only a layer that `from_labels` made has it.

    Examples
    --------
    >>> import torch
    >>> from fastcrf.torch import CRF
    >>> crf = CRF(num_tags=2, batch_first=True)
    >>> emissions = torch.tensor([[[3.0, 0.0], [0.0, 3.0], [0.0, 0.0]]], requires_grad=True)
    >>> tags = torch.tensor([[0, 1, -100]])
    >>> mask = tags != -100
    >>> loss = -crf(emissions, tags, mask)
    >>> loss.backward()
    >>> crf.decode(emissions, mask)
    [[0, 1]]
    """

    def __init__(
        self, num_tags: int, batch_first: bool = False, *, constraints: Any = None, validate: bool = True
    ) -> None:
        super().__init__()
        check_flag("validate", validate)
        self.num_tags = check_count("num_tags", num_tags, highest=MAX_LABELS)
        self.batch_first = batch_first
        # Users' subclasses may have taken the plainer names.
        self._checks_values = validate
        self._tag_labels: tuple[Any, ...] | None = None
        self.start_transitions = nn.Parameter(torch.empty(self.num_tags))
        self.end_transitions = nn.Parameter(torch.empty(self.num_tags))
        self.transitions = nn.Parameter(torch.empty(self.num_tags, self.num_tags))  # [from, to]
        self._forbidden = None if constraints is None else forbidden_by(constraints, self.num_tags)
        self._place_constraints()
        self.reset_parameters()

    @classmethod
    def from_labels(
        cls, labels: Iterable[Any], scheme: str | None = "BIO", batch_first: bool = True, *, validate: bool = True
    ) -> Self:
        """Make a layer that knows its labels, and forbids the sequences that their scheme does.

        Its `state_dict` has those constraints. Loading it gives them to a layer that has none, and raises for a layer
        that has others, or other labels.

        Parameters
        ----------
        labels : iterable of str
            Such as ["O", "B-PER", "I-PER"]. A tag is a position in this list.
        scheme : {"BIO", "BIOES", "BILOU", "BMES"} or None, default="BIO"
            How the labels spell spans; see `fastcrf.allowed_transitions`. None forbids nothing.
        batch_first : bool, default=True
            As in the constructor, but with the default that transformers need.
        validate : bool, default=True
            As in the constructor.

        Returns
        -------
        layer : CRF
            With random scores.

        Raises
        ------
        ValueError
            If a label is not of the scheme, or can never occur in it, as I-PER cannot without B-PER.

        Examples
        --------
        >>> import torch
        >>> from fastcrf.torch import CRF
        >>> crf = CRF.from_labels(["O", "B-PER", "I-PER"])
        >>> (span,) = crf.spans(torch.tensor([[[0.0, 5, 9], [0, 0, 5], [5, 0, 0]]]))[0]
        >>> span.start, span.end, span.label
        (0, 2, 'PER')
        """
        listed = ordered_labels(labels)
        constraints = constraints_of(listed, scheme)
        layer = cls(len(listed), batch_first, constraints=constraints, validate=validate)
        vars(layer).update(labels=listed, _tag_labels=listed)
        if scheme is not None:
            refuse_unreachable(listed, constraints, scheme)
            layer._labels_digest = digest_of(listed)
            layer._place_constraints()
        return layer

    def reset_parameters(self) -> None:
        """Draw all the layer's scores afresh, uniformly between -0.1 and 0.1."""
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            draw_scores(parameter)

    def extra_repr(self) -> str:
        """Give the number of tags, as text for the layer's `repr`."""
        return f"num_tags={self.num_tags}"

    def _swapped(self, tensor: Tensor, batch_first: bool | None = None) -> Tensor:
        """Turn the caller's layout into the engines' B x T, or back. `batch_first` overrules the layer's own."""
        if batch_first is None:
            batch_first = self.batch_first
        return tensor if batch_first else tensor.transpose(0, 1)

    def _by_token(self, name: str, tensor: Tensor, emissions: Tensor, batch_first: bool | None) -> Tensor:
        """Check an argument that has an entry for each token, and return it as B x T."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        if tensor.shape != emissions.shape[:2]:
            raise ValueError(f"{name} has shape {tuple(tensor.shape)}, but emissions has {tuple(emissions.shape)}")
        if tensor.device != emissions.device:
            raise ValueError(f"{name} is on {tensor.device}, but emissions is on {emissions.device}")
        return self._swapped(tensor, batch_first)

    def _checked_allowed(self, allowed: Tensor, emissions: Tensor) -> Tensor:
        """Check `allowed`, and return it as B x T x L."""
        if not (isinstance(allowed, Tensor) and allowed.dtype == torch.bool):
            raise TypeError(f"allowed must be a tensor of booleans, not {getattr(allowed, 'dtype', type(allowed))}")
        if allowed.shape != emissions.shape:
            raise ValueError(f"allowed has shape {tuple(allowed.shape)}, but emissions has {tuple(emissions.shape)}")
        self._by_token("allowed", allowed[..., 0], emissions, None)
        return self._swapped(allowed)

    def _chains(
        self, emissions: Tensor, mask: Tensor | None, allowed: Tensor | None = None, batch_first: bool | None = None
    ) -> Chains:
        """Check the arguments, and join them with the constrained parameters, as the engines take them."""
        if not (isinstance(emissions, Tensor) and emissions.is_floating_point()):
            given = getattr(emissions, "dtype", type(emissions))
            raise TypeError(f"emissions must be a floating-point tensor, not {given}")
        if emissions.dim() != 3 or emissions.shape[2] != self.num_tags:
            raise ValueError(f"emissions has shape {tuple(emissions.shape)}; expected (_, _, {self.num_tags})")
        shared: list[Tensor] = [self.transitions, self.start_transitions, self.end_transitions]
        if emissions.device != shared[0].device:
            raise ValueError(f"emissions is on {emissions.device}, but the layer is on {shared[0].device}")
        if mask is None:
            mask = emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
        mask = self._by_token("mask", mask, emissions, batch_first)
        if mask.dtype != torch.bool:
            if self._checks_values:
                refuse((mask != 0) & (mask != 1), "a mask holds only 0 and 1", lambda _, token: f", token {token}")
            mask = mask.bool()
        dtype = torch.float64 if torch.float64 in (emissions.dtype, shared[0].dtype) else torch.float32
        scores, transitions, start, end = (
            tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in (emissions, *shared)
        )
        n_tags = self.num_tags
        if (transitions.shape, start.shape, end.shape) != ((n_tags, n_tags), (n_tags,), (n_tags,)):
            raise ValueError(f"the layer's parameters no longer have the shapes of {n_tags} tags")
        if self._forbidden is not None:
            forbidden = self._forbidden.to(emissions.device)
            transitions = transitions.masked_fill(forbidden[:-2], -inf)
            start = start.masked_fill(forbidden[-2], -inf)
            end = end.masked_fill(forbidden[-1], -inf)
        chains = Chains(self._swapped(scores, batch_first), mask, transitions, start, end)
        return chains if allowed is None else _restricted(chains, self._checked_allowed(allowed, emissions))

    def _tags(self, tags: Tensor, emissions: Tensor, batch_first: bool | None = None) -> Tensor:
        """Check the tags' shape and type, and return them as B x T int64."""
        given = self._by_token("tags", tags, emissions, batch_first)
        if given.is_floating_point() or given.is_complex():
            raise TypeError(f"tags must be integers, not {given.dtype}")
        return given.long()

    def _check_range(self, tags: Tensor, is_read: Tensor) -> None:
        if self._checks_values:
            refuse(
                is_read & ((tags < 0) | (tags >= self.num_tags)),
                f"a tag is from 0 to {self.num_tags - 1}. To leave tokens out, pass mask=tags != -100",
                lambda sequence, token: f", token {token} has the tag {tags[sequence, token].item()}",
            )

    def _with_paths(self, chains: Chains, tags: Tensor) -> Tensor:
        """Pass decoded tags through, unless some sequence had no path."""
        if self._checks_values:
            require_paths(chains.mask, tags)
        return tags

    def _best_as_lists(self, chains: Chains) -> list[list[int]]:
        best = _engines.viterbi(chains).cpu()
        tags = best.numpy()
        if tags.size == 0 or tags.min() >= 0:
            return tags.tolist()
        mask = chains.mask.cpu()
        require_paths(mask, best)
        return [row[is_on].tolist() for row, is_on in zip(tags, mask.numpy(), strict=True)]

    def _refuses_forbidden(self, is_summed: bool) -> bool:
        """Tell whether tags that break the constraints are an error. To score single sequences, -inf is the answer."""
        return self._checks_values and self._forbidden is not None and (is_summed or torch.is_grad_enabled())

    def _check_tags(self, tags: Tensor, mask: Tensor, is_summed: bool) -> None:
        self._check_range(tags, mask)
        if self._forbidden is not None and self._refuses_forbidden(is_summed):
            refuse_forbidden_steps(tags, mask, self._forbidden.to(tags.device), self._tag_labels)

    def _of_full_tags(self, chains: Chains, tags: Tensor, is_summed: bool) -> Tensor:
        """Compute the log-likelihood of tags that are all known.

        A bad tag makes it NaN, so on the CPU only a loss that is not finite needs a check.
        """
        is_cheap_to_read = self._checks_values and tags.is_cpu and not torch.compiler.is_compiling()
        if not is_cheap_to_read:
            self._check_tags(tags, chains.mask, is_summed)
        value = (_engines.total_log_likelihood if is_summed else _engines.log_likelihoods)(chains, tags)
        if is_cheap_to_read and not (value if is_summed else value.sum()) > -inf:
            self._check_tags(tags, chains.mask, is_summed)
        return value

    def _of_partial_tags(self, chains: Chains, tags: Tensor | None, allowed: Tensor, is_summed: bool) -> Tensor:
        """Compute each sequence's log Z over the tag sequences that fit, less log Z over all."""
        chains = _tensors.centred(chains)[0]
        factor: Tensor | int = 1
        if tags is not None:
            is_known = chains.mask & (tags != NO_TAG)
            self._check_range(tags, is_known)
            is_tag = tags[..., None] == torch.arange(self.num_tags, device=tags.device)
            allowed = allowed & (is_tag | ~is_known[..., None])
            factor = torch.where((is_known & ~is_tag.any(2)).any(1), nan, 1)
        restricted = _restricted(chains, allowed)
        fitting = -_engines.log_likelihoods(restricted, None)
        if self._refuses_forbidden(is_summed):
            has_choices = ((restricted.emissions > -inf).any(2) | ~chains.mask).all(1)
            problem = "the constraints forbid all tag sequences that fit `tags` and `allowed`, so the loss is infinite"
            refuse((has_choices & (fitting == -inf))[:, None], f"{problem}. Mend those labels, or allow more tags")
        return (fitting - _tensors.finite(-_engines.log_likelihoods(chains, None))) * factor

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor | None = None,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        allowed: Tensor | None = None,
    ) -> Tensor:
        """Compute the log-likelihood of the given tags. Negate it for a loss.

        Parameters
        ----------
        emissions : Tensor of shape (T, B, num_tags), or with `batch_first` (B, T, num_tags)
            Floating-point scores. -inf forbids a tag.
        tags : Tensor of shape (T, B), or with `batch_first` (B, T)
            Each token's tag, as an integer. Where the mask is off it may be any integer. With `allowed`, the tags
            may be None, and -100 is a tag that is not known.
        mask : Tensor shaped like `tags`, default=None
            Booleans, or 0 and 1. A token whose mask is off is left out of its chain, wherever it stands, so its
            neighbours become adjacent. By default every token is on.
        reduction : {"none", "sum", "mean", "token_mean"}, default="sum"
            "none" gives a value for each sequence. "mean" divides their sum by B, and "token_mean" by the number of
            tokens that are on.
        allowed : Tensor shaped like `emissions`, default=None
            For partial labels: booleans that mark the tags that each token may have. The result is then that of all the
            tag sequences that fit both these and `tags`.

        Returns
        -------
        log_likelihood : Tensor
            A scalar, or with "none" of shape (B,). A sequence's is -inf if its tags are forbidden, NaN if it has a
            score of NaN or +inf, and 0 if its mask is all off.

        Raises
        ------
        TypeError
            If the emissions are not a floating-point tensor, or the tags not an integer one.
        ValueError
            If shapes or devices do not match, a tag or the mask is out of range, or the tags break the constraints.
            With "none" under `torch.no_grad()`, such tags get their log-likelihood of -inf.
        """
        if reduction not in REDUCTIONS:
            raise ValueError(f"reduction must be one of {', '.join(REDUCTIONS)}, not {reduction!r}")
        chains = self._chains(emissions, mask)
        given = None if tags is None else self._tags(tags, emissions)
        if allowed is not None:
            values = self._of_partial_tags(
                chains, given, self._checked_allowed(allowed, emissions), reduction != "none"
            )
            total = values if reduction == "none" else values.sum()
        elif given is not None:
            total = self._of_full_tags(chains, given, reduction != "none")
        else:
            raise TypeError("tags must be a tensor, unless `allowed` is given")
        if reduction == "mean":
            return total / max(chains.mask.shape[0], 1)
        if reduction == "token_mean":
            return total / chains.mask.sum().clamp(min=1)
        return total

    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None
    ) -> list[list[int]]:
        """Find each sequence's best tags, as lists.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.

        Returns
        -------
        tags : list of lists of int
            For each sequence, a tag for each of its tokens that are masked on.

        Raises
        ------
        ValueError
            If all the tag sequences of some sequence are forbidden, or it has a score of NaN or +inf.
        """
        return self._best_as_lists(self._chains(emissions, mask, allowed))

    def viterbi(self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None) -> Tensor:
        """Find each sequence's best tags, as a tensor. Unlike `decode`, it can be compiled and exported.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.

        Returns
        -------
        tags : Tensor
            Shaped like the mask, with -100 where that is off.

        Raises
        ------
        ValueError
            As `decode` does. An exported graph cannot raise, and gives such a sequence -100 throughout.
        """
        chains = self._chains(emissions, mask, allowed)
        return self._swapped(self._with_paths(chains, _engines.viterbi(chains)))

    def spans(
        self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None
    ) -> list[list[Span]]:
        """Find the spans that each sequence's best tags spell, with their probabilities.

        It needs a layer that `from_labels` made, and on any device it runs on the CPU.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.

        Returns
        -------
        spans : list of lists of fastcrf.Span
            Their ends count only the tokens that are masked on, like the lists of `decode`.

        Raises
        ------
        ValueError
            As `decode` does, and if the layer has no labels.
        """
        if self._tag_labels is None:
            raise ValueError("spans needs a layer that knows its labels: make it with CRF.from_labels")
        chains = _engines.on_cpu(self._chains(emissions, mask, allowed))
        tags, spans = _cpu.spans(chains, SpanSpelling(self._tag_labels))
        require_paths(chains.mask, tags)
        return spans

    def marginals(self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None) -> Tensor:
        """Compute each token's probability of each tag.

        The result has a gradient. If you need none, call it under `torch.no_grad()`, which is faster on the CPU.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.

        Returns
        -------
        marginals : Tensor
            Shaped like the emissions, with 0 where the mask is off.

        Raises
        ------
        ValueError
            If all the tag sequences of some sequence are forbidden.
        """
        chains = self._chains(emissions, mask, allowed)
        table = _engines.marginals(chains)
        if self._checks_values:
            refuse(chains.mask & (table.detach().sum(2) == 0), "every tag sequence is forbidden")
        return self._swapped(table)

    def entropy(self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None) -> Tensor:
        """Compute the entropy of each sequence's distribution over tag sequences, which measures its uncertainty.

        The result has a gradient. If you need none, call it under `torch.no_grad()`, which is faster on the CPU.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.

        Returns
        -------
        entropy : Tensor of shape (B,)
            In nats.

        Raises
        ------
        ValueError
            If all the tag sequences of some sequence are forbidden.
        """
        chains = self._chains(emissions, mask, allowed)
        if self._checks_values:
            lowered = _tensors.centred(_engines.detached(chains))[0]  # or -log Z might overflow
            refuse((_engines.log_likelihoods(lowered, None) == inf)[:, None], "every tag sequence is forbidden")
        return _engines.entropy(chains)

    def top_k(
        self, emissions: Tensor, mask: Tensor | None = None, *, k: int, allowed: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Find each sequence's k best tag sequences and their log-probabilities, best first.

        On any device, the search itself runs on the CPU.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.
        k : int
            From 1 to 10,000.

        Returns
        -------
        tags : Tensor of shape (k, T, B), or with `batch_first` (k, B, T)
            With -100 where the mask is off, and where a sequence has fewer than k.
        log_probs : Tensor of shape (k, B)
            With -inf where a sequence has fewer than k. They have a gradient.

        Raises
        ------
        ValueError
            As `decode` does.
        """
        k = check_count("k", k, highest=MAX_TOP_K)
        chains = self._chains(emissions, mask, allowed)
        paths = _engines.top_k(chains, k)
        best = self._with_paths(chains, paths[..., 0])
        # Each path is measured against the best, token by token, so that no long sum loses precision.
        scores = _tensors.token_scores(chains, paths)
        log_probs = _engines.log_likelihoods(chains, best)[:, None] + (scores - scores[..., :1]).sum(1)
        # A sequence with no tokens has one path, which is all NO_TAG too.
        is_missing = (paths == NO_TAG).all(1) & ((torch.arange(k, device=paths.device) > 0) | chains.mask.any(1, True))
        return self._swapped(paths).movedim(2, 0), log_probs.masked_fill(is_missing, -inf).T

    def sample(
        self,
        emissions: Tensor,
        mask: Tensor | None = None,
        *,
        n: int = 1,
        generator: torch.Generator | None = None,
        allowed: Tensor | None = None,
    ) -> Tensor:
        """Draw random tag sequences, each with its probability.

        Parameters
        ----------
        emissions, mask, allowed : Tensor
            As in `forward`. Only the tag sequences that `allowed` lets through count.
        n : int, default=1
            The number of independent draws for each sequence.
        generator : torch.Generator, default=None
            The source of random numbers, on the emissions' device. By default it is torch's global one.

        Returns
        -------
        tags : Tensor of shape (n, T, B), or with `batch_first` (n, B, T)
            With -100 where the mask is off.

        Raises
        ------
        ValueError
            As `decode` does.
        """
        n = check_count("n", n)
        chains = self._chains(emissions, mask, allowed)
        paths = _engines.sample(chains, n, generator)
        self._with_paths(chains, paths[..., 0])
        return self._swapped(paths).movedim(2, 0)

    # Programs call these private methods of pytorch-crf too. Time always comes first.

    def _compute_normalizer(self, emissions: Tensor, mask: Tensor) -> Tensor:
        return -_engines.log_likelihoods(self._chains(emissions, mask, batch_first=False), None)

    def _compute_score(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        chains = self._chains(emissions, mask, batch_first=False)
        tags = self._tags(tags, emissions, False)
        self._check_range(tags, chains.mask)
        return (_tensors.token_scores(chains, tags[..., None])[..., 0] + _tensors.centred(chains)[1]).sum(1)

    def _viterbi_decode(self, emissions: Tensor, mask: Tensor) -> list[list[int]]:
        return self._best_as_lists(self._chains(emissions, mask, batch_first=False))
