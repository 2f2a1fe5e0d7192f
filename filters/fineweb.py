"""FineWeb's own rules (Penedo et al. 2024), which judge the lines that C4's rules leave."""

import numpy as np

from webtext.filters.language import WITHOUT_SENTENCE_MARKS
from webtext.filters.lines import Lines
from webtext.filters.rejections import Flags, Rejections, enforce, ratio
from webtext.filters.settings import FineWeb


def fineweb_rejections(lines: Lines, kept: Flags, languages: list[str], settings: FineWeb) -> Rejections:
    unmarked = np.isin(languages, WITHOUT_SENTENCE_MARKS)
    # A Chinese character says about as much as three letters, and a Korean one as two.
    lengths = (lines.lengths + 2 * lines.unspaced) * np.where(np.isin(languages, "ko"), 2, 1)[lines.document]
    measures = {
        "min_punctuated_lines": np.where(unmarked, np.nan, lines.share(lines.punctuated, kept)),
        "max_short_lines": lines.share(lengths <= settings.short_line_length, kept),
        "max_duplicate_line_characters": lines.share(lines.repeated, lines.lengths * kept),
        "max_newlines_per_word": ratio(lines.total(kept) - 1, lines.total(lines.words * kept)),
    }
    return enforce("fineweb", settings, measures)
