"""Makes sure that the slices of a crawl file, read side by side, take each of its records exactly once.

A slice that starts inside a file guesses where its first record is, and a payload that holds records can fool it. The
slice before it arrives at the true place, so the guess is checked afterwards, and a wrong one is read again.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, Task
from webtext.pipeline.sources.slices import Slice
from webtext.pipeline.sources.warc import Seam

Plan = tuple[str, tuple[Slice, ...]]  # a source's name, and one of the results of `plan_slices`


class Reading(msgspec.Struct, frozen=True):
    """What a task made of its slices."""

    parts: list[Part]
    seam: Seam  # of its last slice; those of a task that has several are whole files


_Reading = TypeVar("_Reading", bound=Reading)


def execute_slices(
    run: Run,
    stage: Stage,
    plans: Sequence[Plan],
    make_task: Callable[[str, tuple[Slice, ...]], Task[Reading]],
    warm_up: Callable[[], object] | None = None,
) -> list[Part]:
    """Run a task for each plan, and return the parts of those that read true records."""
    return [part for reading in true_readings(run, stage, plans, make_task, warm_up).values() for part in reading.parts]


def true_readings(
    run: Run,
    stage: Stage,
    plans: Sequence[Plan],
    make_task: Callable[[str, tuple[Slice, ...]], Task[_Reading]],
    warm_up: Callable[[], object] | None = None,
) -> dict[Plan, _Reading]:
    def execute(wanted: Sequence[Plan]) -> dict[Plan, _Reading]:
        sizes = [sum(piece.size for piece in slices) for _, slices in wanted]
        results = run.execute(stage, [make_task(*plan) for plan in wanted], sizes, warm_up=warm_up)
        return dict(zip(wanted, results, strict=True))

    readings = execute(plans)
    while missing := [plan for plan in _chain(plans, readings) if plan not in readings]:
        readings |= execute(missing)
    return {plan: readings[plan] for plan in _chain(plans, readings)}


def _chain(plans: Sequence[Plan], readings: Mapping[Plan, Reading]) -> list[Plan]:
    """Return the plans that join up, with an aligned one in the place of each wrong guess."""
    chain, reached = [], 0
    for plan in plans:
        name, (piece, *_) = plan
        guess = readings[plan]
        if piece.start and reached >= piece.end:
            continue  # the slice lies inside one record, or in a file that was compressed as a whole
        if piece.start and guess.seam.first != reached:
            plan = (name, (replace(piece, start=reached, aligned=True),))
        chain.append(plan)
        reached = readings.get(plan, guess).seam.stop
    return chain
