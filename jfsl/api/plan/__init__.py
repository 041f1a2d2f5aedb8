"""Everything about a training run that is settled, and checked, before anything compiles."""

from jfsl.api.plan._making import make_plan
from jfsl.api.plan._types import Plan, Request

__all__ = ["Plan", "Request", "make_plan"]
