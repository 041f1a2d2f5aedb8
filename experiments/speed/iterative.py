"""The iterative heads beside easyfsl's, at its settings, in 5-way episodes of CUB's test classes with 15 queries."""

from pathlib import Path

from experiments.report import markdown
from experiments.speed.process import call, measure

_MOST_APART = 0.015  # in accuracy. Some steps differ in form: TIM's Adam, and when LaplacianShot stops.
PLAIN = {"centre": False}
# jfsl's options that match easyfsl's defaults. Its Adam moves each of 384 features by 1e-4.
CASES = {
    "tim": ("TIM", PLAIN | {"steps": 50, "rate": 0.002, "scale": 10.0, "support_weight": 1.0}),
    "pt-map": ("PTMAP", PLAIN | {"steps": 10}),
    "laplacianshot": ("LaplacianShot", PLAIN | {"steps": 20, "scale": 1.0, "shift": True}),
    "bd-cspn": ("BDCSPN", PLAIN | {"shift": True}),
    "finetune": ("Finetune", {"steps": 200}),
    "lrd2": ("LRD2", {"steps": 5}),
}


def speed(folder: Path, full: bool) -> str:
    """Both sides sample their episodes, and have warmed up. The accuracies are from the same episodes."""
    features, count, rows = folder / "features.npz", 1000 if full else 100, []
    call("jfsl_side:write_birds", features)
    work = [(method, options, shot) for method, (_, options) in CASES.items() for shot in (1, 5)]
    own = call("jfsl_side:iterative", features, work, count).output
    peers = call(
        "easyfsl_evaluation:iterative", features, [(CASES[method][0], shot) for method, _, shot in work], count
    )
    for (method, options, shot), ours, theirs in zip(work, own, peers.output, strict=True):
        if abs(ours["accuracy"] - theirs["accuracy"]) > _MOST_APART:
            raise SystemExit(f"{method}, {shot}-shot: jfsl has {ours}, and easyfsl {theirs}.")
        accuracies = " / ".join(f"{100 * each['accuracy']:.2f}" for each in (ours, theirs))
        rates = f"{ours['rate']:,.0f}", f"{theirs['rate']:,.0f} ({ours['rate'] / theirs['rate']:.0f}x)"
        rows.append([f"`{method}`", str(options.get("steps", "")), str(shot), accuracies, *rates])
    return markdown(["Method", "Steps", "Shot", "Accuracy, jfsl / easyfsl", "jfsl, episodes a second", "easyfsl"], rows)


def bench(folder: Path, full: bool) -> str:
    """Every untrained head that both libraries have, at their own defaults, at 1 and 5 shots, as whole processes."""
    features, peers = folder / "features.npz", {"protonet": "PrototypicalNetworks", "simpleshot": "SimpleShot"}
    peers |= {method: peer for method, (peer, _) in CASES.items() if method != "lrd2"}
    call("jfsl_side:write_birds", features)
    command = "jfsl", "evaluate", features, "--method", ",".join(peers), "--shot", "1,5", "--episodes", 10_000
    files = "--report", folder / "report.html", "--overwrite", "--json", "--quiet"
    environment = {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    ours = [measure(*command, *files, environment=environment).seconds for _ in range(2)]
    theirs = call("easyfsl_evaluation:each", features, list(peers.values()), 500).seconds
    header = ["Methods", "jfsl, 10,000 episodes and the report, first run", "Later run", "easyfsl, 500 episodes"]
    return markdown(header, [[str(len(peers)), *(f"{seconds:.0f} s" for seconds in (*ours, theirs))]])
