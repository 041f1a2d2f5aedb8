"""Episodes of texts: DRP-SLDA, its ablations and its baselines.

Beside the named sets, `$JFSL_DATA` must hold `sogou/articles/`, with a sub-folder for each class, and
`huffpost/data.jsonl` and `reuters/data.jsonl`, each beside its `splits.json`.
"""
