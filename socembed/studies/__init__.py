"""The experiments of the two papers, which the notebooks and benchmarks run."""

from socembed.studies.comparisons import DriftComparison, compare_drifts
from socembed.studies.poster import PUBLISHED_COVERAGE, PosterStudy, poster_study

__all__ = ["PUBLISHED_COVERAGE", "DriftComparison", "PosterStudy", "compare_drifts", "poster_study"]
