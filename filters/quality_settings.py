"""The recipe's `quality` section."""

from typing import Annotated

from msgspec import Meta

from webtext.settings import Settings, Share

PARETO_ALPHA = 9.0  # GPT-3's


class Keep(Settings, frozen=True, kw_only=True):
    """Which scores are good enough. Exactly one field is set."""

    pareto: Annotated[float, Meta(gt=0, le=1000)] | None = None
    top: Annotated[float, Meta(gt=0, le=1)] | None = None
    threshold: Share | None = None

    def __post_init__(self) -> None:
        if sum(rule is not None for rule in (self.pareto, self.top, self.threshold)) != 1:
            raise ValueError("give exactly one of `pareto` (its alpha), `top` (a share) and `threshold` (a score)")


class Quality(Settings, frozen=True, kw_only=True):
    like: tuple[str, ...] = ()  # names of sources, or paths
    model: str | None = None
    label: str | None = None
    keep: Keep | str = "pareto"
    sample: Annotated[int, Meta(ge=100, le=50_000)] = 8000  # passages of each side to train on

    def __post_init__(self) -> None:
        if bool(self.like) == bool(self.model):
            raise ValueError("give either `like`, the sources or paths to train on, or `model`, a fastText model")
        if self.label and not self.model:
            raise ValueError("`label` goes with `model`, not with `like`")
        if isinstance(self.keep, str) and self.keep != "pareto":
            raise ValueError(f"keep: {self.keep!r} is no rule. Write pareto, {{top: 0.1}} or {{threshold: 0.5}}")

    @property
    def rule(self) -> Keep:
        return self.keep if isinstance(self.keep, Keep) else Keep(pareto=PARETO_ALPHA)
