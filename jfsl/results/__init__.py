"""Means, intervals and paired comparisons over episodes."""

from jfsl.results._evaluation import Comparison, Evaluation, Result, interval

__all__ = ["Comparison", "Evaluation", "Result", "interval"]
