"""Models that others have published: those with short names, the architectures, and papers' ResNet-12."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Published:
    """A pretrained model that has a short name. Any other of a supported architecture goes by its full name."""

    name: str
    summary: str
    takes: str = "texts"


@dataclasses.dataclass(frozen=True)
class Origin:
    """How a paper's code runs its ResNet-12 on miniImageNet."""

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    image_size: int = 84
    average: bool = True
    shorter_side: int | None = None  # It scales images to this, and crops their centre.


NGRAMS = "ngrams"
PRETRAINED = {
    NGRAMS: Published(NGRAMS, "character n-grams, with nothing to download"),
    "minilm": Published("sentence-transformers/all-MiniLM-L6-v2", "English, 90 MB"),
    "mpnet": Published("sentence-transformers/all-mpnet-base-v2", "English, better and slower, 440 MB"),
    "multilingual": Published("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "50 languages, 480 MB"),
    "bert": Published("google-bert/bert-base-uncased", "relations between entities in English, 440 MB"),
    "bert-chinese": Published("google-bert/bert-base-chinese", "Chinese, 410 MB"),
    "dinov2": Published("facebook/dinov2-small", "photos, 90 MB", "images"),
    "resnet18": Published("timm/resnet18.a1_in1k", "photos, trained on ImageNet's labels, 50 MB", "images"),
    "resnet50": Published("timm/resnet50.a1_in1k", "photos, trained on ImageNet's labels, 100 MB", "images"),
}

# The blocks in each stage, and whether they are bottlenecks.
TIMM_RESNETS = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
# By the `model_type` of a model's config.json, or timm's `architecture`.
ARCHITECTURES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "mpnet"), "jfsl.pretrained._text:TextModel"),
    "dinov2": "jfsl.pretrained._dinov2:Dinov2Model",
    "resnet": "jfsl.pretrained._resnet:TransformersModel",
    **dict.fromkeys(TIMM_RESNETS, "jfsl.pretrained._resnet:TimmModel"),
}
PRECISIONS = ("auto", "float32", "bfloat16")

_MINI_IMAGENET = (
    (120.39586422 / 255, 115.59361427 / 255, 104.54012653 / 255),
    (70.68188272 / 255, 68.27635443 / 255, 72.54505529 / 255),
)
ORIGINS = {
    "metaoptnet": Origin(*_MINI_IMAGENET, average=False),
    "rfs": Origin(*_MINI_IMAGENET),
    "feat": Origin(*_MINI_IMAGENET, shorter_side=92),
    "meta-baseline": Origin((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 80),
}
