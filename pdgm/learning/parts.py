"""A learner's columns in a part of the table: a group, or a resample."""

import numpy as np

from pdgm.sources.cells import Request
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source


def narrowed(part: Source, selection: Selection) -> Selection:
    """Mark as constant the columns that do not vary in a part of the table."""
    requests = [Request((j,)) for j in selection.categorical]
    flat = [r.categorical[0] for r, c in zip(requests, part.cells(requests)) if len(c.count) < 2]
    values = part.rows(selection.numeric).matrix(selection.numeric)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    flat += [j for j, ok in zip(selection.numeric, varies) if not ok]
    return selection._replace(
        categorical=tuple(j for j in selection.categorical if j not in flat),
        numeric=tuple(j for j in selection.numeric if j not in flat),
        constant=(*selection.constant, *flat),
    )
