"""The text sets of the experiments, as examples to draw a support from and examples to score.

Beside the named sets, `$JFSL_DATA` must hold FewCLUE's `tnews/` and `eprstmt/` and CLINC150's
`clinc150/out_of_scope/`, each as `train.csv`, `val.csv` and `test.csv` with the columns `text` and `label`.
"""

import numpy as np

import jfsl
from jfsl.data import data_folder

_VALIDATION_ROWS = 3000


def parts(name: str, split: str) -> tuple[jfsl.Dataset, jfsl.Dataset]:
    """BANKING77 has no validation file, so there some training rows are set aside for that."""
    if name not in ("banking77", "clinc150"):
        return jfsl.load_data(data_folder(name) / "train.csv"), jfsl.load_data(data_folder(name) / f"{split}.csv")
    whole = jfsl.load_data(name)
    pool, scored = whole.part("train"), whole.part(split)
    if len(scored):
        return pool, scored
    order = np.random.RandomState(0).permutation(len(pool))
    return pool.take(np.sort(order[_VALIDATION_ROWS:])), pool.take(np.sort(order[:_VALIDATION_ROWS]))


def out_of_scope(split: str) -> list[str]:
    return jfsl.load_data(data_folder("clinc150") / "out_of_scope" / f"{split}.csv").x.tolist()
