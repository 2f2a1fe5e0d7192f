"""What a filter says about the documents that it drops."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from webtext.settings import Settings

Rejections = dict[int, tuple[str, str]]  # the reason and the detail, by row
Values = NDArray[np.float64]  # one for each document; NaN where a rule does not apply
Flags = NDArray[np.bool_]


def enforce(name: str, settings: Settings, measures: Mapping[str, Values]) -> Rejections:
    """Reject each document for the first of the settings, named `min_...` or `max_...`, that its value breaks."""
    rejections: Rejections = {}
    for setting, values in measures.items():
        limit = getattr(settings, setting)
        side, _, measure = setting.partition("_")
        broken, sign = (values < limit, "<") if side == "min" else (values > limit, ">")
        for row in np.flatnonzero(broken).tolist():
            if row not in rejections:
                detail = f"{measure.replace('_', ' ')}: {round(values[row], 4):.12g} {sign} {limit:.12g}"
                rejections[row] = f"{name}_{setting}", detail
    return rejections


def flagged(flags: Flags, reason: str, detail: str) -> Rejections:
    return dict.fromkeys(np.flatnonzero(flags).tolist(), (reason, detail))


def ratio(part: Values, whole: Values) -> Values:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
