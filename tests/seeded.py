"""Hypothesis's settings: the same few examples in every run. `$JFSL_FUZZ_EXAMPLES` asks for more."""

import os

from hypothesis import HealthCheck, settings

seeded = settings(
    max_examples=int(os.environ.get("JFSL_FUZZ_EXAMPLES", 60)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[*HealthCheck],
)
