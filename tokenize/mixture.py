"""Decides how many training tokens each source gives."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, floor

from webtext.errors import WebtextError
from webtext.tokenize.settings import MAX_EPOCHS

_SMALLEST_VALIDATED_SOURCE = 20


def validation_documents(documents: int, share: float) -> int:
    """Return how many of a source's documents to hold out. One always stays for training."""
    least = 1 if share > 0 and documents >= _SMALLEST_VALIDATED_SOURCE else 0
    return max(least, min(floor(share * documents + 0.5), documents - 1))


def normalise(weights: Mapping[str, float]) -> dict[str, Fraction]:
    exact = {name: Fraction(str(weight)) for name, weight in weights.items()}
    total = sum(exact.values())
    return {name: weight / total for name, weight in exact.items()}


def plan_mixture(
    available: Mapping[str, int], shares: Mapping[str, Fraction], budget: int | None, max_epochs: float
) -> dict[str, int]:
    """Return each source's quota of training tokens, given the tokens that it has and its normalised weight."""
    drawn = [name for name, share in shares.items() if share]
    capacity = {name: floor(floor(Fraction(str(max_epochs)) * available[name]) / shares[name]) for name in drawn}
    scarcest = min(drawn, key=capacity.__getitem__)
    wanted = budget or sum(available[name] for name in drawn)
    possible = capacity[scarcest]
    if possible < (wanted if budget else wanted / 2):
        epochs = wanted * shares[scarcest] / available[scarcest]
        target = f"shards.tokens is {wanted:,}" if budget else f"the corpus holds {wanted:,} training tokens"
        repeat = f"raise shards.max_epochs to {ceil(epochs)}, " if epochs <= MAX_EPOCHS else ""
        raise WebtextError(
            f"{target}, and {float(shares[scarcest]):.1%} of that would be {float(epochs):,.1f} epochs of source "
            f"{scarcest}, which has {available[scarcest]:,} tokens; shards.max_epochs is {max_epochs:g}. "
            f"Set shards.tokens to {possible} or less, {repeat}or lower the weight of {scarcest}. "
            "Only the mix will run again."
        )
    return _apportion(min(wanted, possible), shares)


def _apportion(total: int, shares: Mapping[str, Fraction]) -> dict[str, int]:
    """Round the shares of a total so that they add up to it: the largest remainders round up."""
    quotas = {name: floor(total * share) for name, share in shares.items()}
    by_remainder = sorted(shares, key=lambda name: quotas[name] - total * shares[name])
    for name in by_remainder[: total - sum(quotas.values())]:
        quotas[name] += 1
    return quotas
