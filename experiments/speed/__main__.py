"""Measure jfsl beside its peers, after checking that their answers agree. It needs the extra `bench`.

python -m experiments.speed [--budget quick|full] [BENCHMARK ...]
"""

import argparse
import tempfile
from pathlib import Path

from experiments.report import machine
from experiments.speed import classifying, concepts, evaluation, growth, iterative, limits, serving, training, words

BENCHMARKS = {"limits": limits.table}
BENCHMARKS |= {"evaluation": evaluation.speed, "rates": evaluation.rates, "growth": growth.table}
BENCHMARKS |= {"conv4": training.conv4, "training": training.others, "bench": iterative.bench}
BENCHMARKS |= {"processes": evaluation.processes}
BENCHMARKS |= {"embedding": classifying.embedding, "fitting": classifying.fitting, "classes": classifying.many_classes}
BENCHMARKS |= {"startup": serving.startup, "predicting": serving.predicting, "uneven": serving.uneven}
BENCHMARKS |= {"commands": serving.commands}
BENCHMARKS |= {"words": words.speed, "words-run": words.whole_run}
BENCHMARKS |= {"concepts": concepts.speed, "concepts-memory": concepts.memory, "iterative": iterative.speed}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("benchmarks", nargs="*", metavar="BENCHMARK", help=f"any of {', '.join(BENCHMARKS)}")
parser.add_argument("--budget", choices=("quick", "full"), default="quick")
arguments = parser.parse_args()
if unknown := set(arguments.benchmarks) - set(BENCHMARKS):
    parser.error(f"unknown benchmark {unknown.pop()!r}")

print(f"Budget: {arguments.budget}. {machine('jax', 'torch', 'easyfsl', 'sentence-transformers')}.")
for name in arguments.benchmarks or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        print(f"\n{BENCHMARKS[name](Path(folder), arguments.budget == 'full')}", flush=True)
