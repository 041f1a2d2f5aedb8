"""The methods. Whatever the commands must know of one is a field of its entry."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from jfsl.registry._tasks import CLASSES, LABELS, VALUES, ZERO_SHOT


@dataclasses.dataclass(frozen=True)
class Method:
    """An entry's `..._with` is True, False, or the name of the option that turns the property on."""

    factory: str
    summary: str
    options: tuple[str, ...]
    takes: str = "texts, images, vectors"
    trained_with: bool | str = False  # the head has parameters, and refuses to run untrained
    transductive_with: bool | str = False  # a query's scores depend on the other queries
    balanced_with: bool | str = False  # it assumes that all classes are equally common among the queries
    owns_encoder_with: bool | str = False  # the factory takes the encoder, and the head takes raw examples
    encoder_options: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    adjustable: tuple[str, ...] = ()  # the options that may still change once the head is trained
    reads_words: bool = False  # the head takes `Words`, and is its own encoder
    reads_concepts: bool = False  # its encoder is run on each of an example's concepts
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # its own defaults for a `Recipe`
    task: str = CLASSES
    # With several labels: True if its classes may overlap, or the factory of a head that gives each label a margin.
    for_labels: bool | str = False
    fits_thresholds: bool = True  # Otherwise a label is given wherever its margin is positive.
    # Its parameter that has a row for each training class. `train` then sets the option `classes` to their number.
    class_rows: str | None = None
    encoder: str | None = None  # what `train` gives it by default, if that does not depend on the data
    beside: str | None = None  # the plain method that it must beat, which evaluations add on the same features

    @property
    def tasks(self) -> tuple[str, ...]:
        return (self.task, LABELS) if self.for_labels else (self.task,)

    @property
    def names_with(self) -> bool | str:
        """Whether its head is given the classes' names, by the options that any head has for them."""
        return "names" in self.options or ("name_weight" if "name_weight" in self.options else False)


_ATTENTION = ("epsilon", "hidden", "dropout", "normalise")
_ROUTING = ("cross", "tau", "iterations", "scale")
_TOPICS = ("sampler", "sweeps", "spare_topics", "alpha", "beta", "gamma")
_WORD_METHOD: dict[str, Any] = {
    "takes": "texts",
    "trained_with": True,
    "reads_words": True,
    "settings": {"learning_rate": 2e-2, "val_episodes": 100},
}


def _transductive(factory: str, summary: str, options: str, balanced_with: bool | str = False) -> Method:
    names = (*options.split(), "centre")
    return Method(f"jfsl.heads:{factory}", summary, names, transductive_with=True, balanced_with=balanced_with)


def _zero_shot(factory: str, summary: str, options: str) -> Method:
    return Method(f"jfsl.heads:{factory}", summary, (*options.split(), "vector_weight", "shrink"), task=ZERO_SHOT)


def _regression(factory: str, summary: str, options: str, **more: Any) -> Method:
    settings = {"episodes": 32_000, "episodes_per_step": 16}  # An episode has only a few rows.
    return Method(f"jfsl.heads:{factory}", summary, tuple(options.split()), task=VALUES, settings=settings, **more)


METHODS = {
    "protonet": Method(
        "jfsl.heads:protonet", "distance to class means", ("distance", "scale", "name_weight"), for_labels=True
    ),
    "matching": Method(
        "jfsl.heads:matching",
        "cosine attention over examples",
        ("scale", "fce", "steps", "separate_encoders"),
        trained_with="fce",
        owns_encoder_with="separate_encoders",
    ),
    "relation": Method(
        "jfsl.heads:relation",
        "a learned comparison",
        ("width", "hidden", "transductive"),
        trained_with=True,
        transductive_with="transductive",
        owns_encoder_with="transductive",
        encoder_options={"conv4": {"pools": 2, "unpadded": 2}},
    ),
    "nearest": Method(
        "jfsl.heads:nearest",
        "the nearest example",
        ("distance",),
        for_labels="jfsl.heads:label_nearest",
        fits_thresholds=False,
    ),
    "simpleshot": Method("jfsl.heads:simpleshot", "class means, normalised", ("normalise", "names", "ngrams")),
    "kernel-ridge": Method(
        "jfsl.heads:kernel_ridge",
        "a Gaussian kernel, tuned on the support",
        ("gamma", "ridge", "between", "names", "ngrams", "landmarks"),
        for_labels="jfsl.heads:label_kernel",
    ),
    "r2d2": Method("jfsl.heads:r2d2", "ridge regression on the support", ("ridge", "scale", "bias"), for_labels=True),
    "lrd2": Method("jfsl.heads:lrd2", "logistic regression on the support", ("ridge", "scale", "bias", "steps")),
    "finetune": Method(
        "jfsl.heads:finetune",
        "gradient steps on a new output layer",
        ("steps", "rate", "scale", "tune_encoder", "classes"),
        owns_encoder_with="tune_encoder",
        adjustable=("steps", "rate"),
        class_rows="head",
    ),
    "pretrain": Method(
        "jfsl.heads:pretrain",
        "a classifier of all training classes, then class means",
        ("scale", "classes"),
        settings={"batch": 128},
        class_rows="head",
    ),
    "maml": Method(
        "jfsl.heads:maml",
        "weights that adapt in a few steps",
        ("rate", "steps", "test_steps", "first_order", "hidden"),
        trained_with=True,
        owns_encoder_with=True,
        adjustable=("test_steps",),
    ),
    "induction": Method(
        "jfsl.heads:induction",
        "routing, and a neural tensor layer",
        ("iterations", "slices"),
        trained_with=True,
        beside="protonet",
    ),
    "dr-proto": Method(
        "jfsl.heads:dr_proto",
        "prototypes routed for each query",
        _ROUTING,
        adjustable=("iterations",),
        for_labels="jfsl.heads:label_routing",
        beside="protonet",
    ),
    "signatures": Method(
        "jfsl.heads:signatures",
        "word attention from statistics, then r2d2",
        ("pool", "specificity", *_ATTENTION),
        **_WORD_METHOD,
    ),
    "drp-slda": Method(
        "jfsl.heads:drp_slda",
        "word attention from topics, then dr-proto",
        ("ablation", *_TOPICS, *_ATTENTION, *_ROUTING, "head", "ridge_statistic", "vote"),
        adjustable=("sampler", "sweeps", "spare_topics", "iterations"),
        **_WORD_METHOD,
    ),
    "comet": Method(
        "jfsl.heads:comet",
        "prototypes for each concept",
        ("distance", "scale"),
        encoder_options={
            "conv4": {"pools": 2, "unpadded": 2},
            "resnet12": {"pools": 3, "average": False},
            "adapter": {"shared": False},
        },
        reads_concepts=True,
    ),
    "feat": Method("jfsl.heads:feat", "prototypes that attend to each other", ("width", "dropout"), trained_with=True),
    "soft-kmeans": _transductive("soft_kmeans", "class means that take in the queries", "steps scale"),
    "tim": _transductive(
        "tim",
        "confident and balanced answers",
        "steps rate scale support_weight marginal_weight conditional_weight",
        True,
    ),
    "alpha-tim": _transductive("alpha_tim", "tim for uneven classes", "steps rate scale alpha"),
    "pt-map": _transductive("pt_map", "equal shares of the queries", "steps rate scale power", True),
    "bd-cspn": _transductive("bd_cspn", "prototypes rectified by the queries", "sharpness scale shift", "shift"),
    "laplacianshot": _transductive(
        "laplacianshot", "like answers for like queries", "steps neighbours smoothing scale shift", "shift"
    ),
    "zero-ridge": _zero_shot("zero_ridge", "class means regressed on class vectors", "ridge"),
    "zero-protonet": _zero_shot("zero_protonet", "prototypes from class vectors", "steps batch rate"),
    "zero-relation": _zero_shot("zero_relation", "a learned comparison with class vectors", "steps batch rate hidden"),
    "kernel-regression": _regression("kernel_regression", "a Gaussian kernel, with intervals", "gamma ridge"),
    "ridge-regression": _regression("ridge_regression", "a linear map, with intervals", "ridge"),
    "bounds": _regression("bounds", "between prototypes of the least and greatest value", "low high scale"),
    "mean": _regression("support_mean", "the support's mean", ""),
    "maml-regression": _regression(
        "maml_regression",
        "a network that adapts in a few steps",
        "rate steps test_steps hidden layers",
        trained_with=True,
        encoder="identity",
        adjustable=("test_steps",),
    ),
}
# What a plainer name means in a task. The first is the task's default.
ALIASES = {
    ZERO_SHOT: {"ridge": "zero-ridge", "protonet": "zero-protonet", "relation": "zero-relation"},
    VALUES: {
        "kernel-ridge": "kernel-regression",
        "ridge": "ridge-regression",
        "protonet": "bounds",
        "maml": "maml-regression",
    },
}
DEFAULT_METHOD = "protonet"  # of `train` and `evaluate`
DEFAULT_HEAD = "kernel-ridge"  # of `fit` and `predict`
CONCEPT_METHOD = "comet"  # of all of them, where there are concepts
# The plain method that is shown beside others. It has no weights, so it can also stand in where no head is needed.
BASELINES = {CLASSES: "nearest", LABELS: "nearest", VALUES: "mean"}
_BLANK = Method("", "", ())


def method_for(task: str, method: Any, otherwise: Any = None) -> Any:
    """What a method's name means in this task. Without one, the task's default, or else `otherwise`."""
    aliases = ALIASES.get(task, {})
    if method is None:
        return next(iter(aliases.values()), otherwise)
    return aliases.get(method, method) if isinstance(method, str) else method


def built_in(method: object) -> Method:
    """A method's entry, which for any but these is blank. It imports nothing, so the name may come from a file."""
    return METHODS.get(method, _BLANK) if isinstance(method, str) else _BLANK


def holds(condition: bool | str, options: Mapping[str, Any]) -> bool:
    """Whether one of a method's `..._with` properties holds under these options."""
    return condition if isinstance(condition, bool) else bool(options.get(condition))
