"""Tell a column that names units, such as customers or schools, from a measurement."""

import re
from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from pdgm.reading import hints

UNITS = 11  # fewer are a handful of sites or groups, which stay a variable
EVEN = 5  # the least that n² / Σ size² may be: below it, a few large units are the table
NOUNS = (
    "account|animal|bank|batch|block|branch|chick|child|city|class_?room|client|clinic|cluster"
    "|community|company|country|county|cow|customer|district|doctor|dog|donor|driver|employee"
    "|fam|family|farm|firm|herd|hh|hospital|household|individual|litter|member|mother|mouse"
    "|organi[sz]ation|participant|patient|person|physician|pig|plant|player|plot|provider|psu"
    "|pupil|rat|rater|respondent|school|shop|site|state|store|student|subj|subject|teacher|team"
    "|tree|user|village|visitor|worker"
)
NOUN = re.compile(rf"(?i)({NOUNS})")
CODE = re.compile(rf"(?i)({NOUNS})[ _.-]?(id|code|key|name|no|nr|num|number)|nr|id(code|num)")


@lru_cache(4096)
def name_says(label: Hashable) -> str:
    """Give "code" for a name such as customer_id, "noun" for one such as school, or ""."""
    if not isinstance(label, str) or hints.names_index(label):
        return ""
    if hints.names_identifier(label) or CODE.fullmatch(label):
        return "code"
    return "noun" if NOUN.fullmatch(label) else ""


def are_clusters(sizes: np.ndarray, coded: bool) -> bool:
    """Whether units of these sizes repeat enough, and are enough, to be taken for clusters.

    A column that is not named as a code must repeat more: tied measurements are common.
    """
    rows = sizes.sum()
    repeats = rows >= (1.1 if coded else 1.5) * len(sizes)
    return bool(len(sizes) >= UNITS and repeats and rows**2 >= EVEN * (sizes @ sizes))


def is_serial(sizes: np.ndarray) -> bool:
    """Whether codes with these frequencies number the rows afresh in each wave of a survey."""
    return bool((np.diff(sizes) <= 0).all() and len(np.unique(sizes)) > UNITS)


def is_measured(values: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether sorted numbers with these frequencies are amounts, such as years of school.

    Neighbouring amounts are about equally frequent, or lie as densely. A code says nothing of how
    many rows the next code has.
    """
    if (values % 1).any() or values[0] < 0:
        return True
    logs = np.log(sizes) - np.log(sizes).mean()
    likeness = logs[1:] @ logs[:-1] / max(logs @ logs, 1e-9)
    peaked = values[-1] <= 30 and sizes.max() >= 20 * sizes.min()  # small amounts with thin tails
    return bool(likeness > (0.3 if peaked else max(0.3, 2.5 / np.sqrt(len(sizes)))))
