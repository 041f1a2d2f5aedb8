"""Five-way episodes of CUB's birds on DINOv2-small, with no training.

python -m experiments.cub [--budget quick|full] [--split val|test]
"""

import jfsl
from experiments.report import arguments, machine, markdown


def main() -> None:
    given = arguments(__doc__)
    settings = {"episodes": 10_000 if given.budget == "full" else 600, "classes": given.split, "encoder": "dinov2"}
    methods = "kernel-ridge,simpleshot,protonet,nearest"
    columns = [jfsl.evaluate("cub", method=methods, shot=shot, **settings).results for shot in (1, 5)]
    rows = [
        [results[0].name, *(f"{100 * result.accuracy:.2f} ± {100 * result.ci95:.2f}" for result in results)]
        for results in zip(*columns, strict=True)
    ]
    print(f"Budget: {given.budget}. Split: {given.split}. {machine('jax')}.\n")
    print(markdown(["Method", "1-shot", "5-shot"], rows))


if __name__ == "__main__":
    main()
