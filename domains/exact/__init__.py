"""Exact values, computed from a domain's table. They measure learners, which never see them."""

from domains.errors import TooLarge
from domains.exact.optima import Optimum, flat_optimum, hierarchical_optimum, recursive_optimum
from domains.exact.value import Appraisal, appraise
from domains.sampling.horizons import HORIZON

__all__ = [
    "HORIZON",
    "Appraisal",
    "Optimum",
    "TooLarge",
    "appraise",
    "flat_optimum",
    "hierarchical_optimum",
    "recursive_optimum",
]
