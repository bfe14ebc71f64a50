"""One table and one builder for VGG A to E (Simonyan and Zisserman, 2014), NiN and the face network."""

from dataclasses import dataclass, replace

import keras
from keras import layers

from faceverify.errors import FaceVerifyError
from faceverify_training.networks.layers import Conv2D, CosineDense, LocalResponseNormalization, normalised

FACE_NETWORK = "vgg16-face-narrow"
# Stored cards and checkpoints may call the narrow network by the name of the shipped model, which is the wide one.
_FORMER_NAMES = {"vgg16-face": FACE_NETWORK}


@dataclass(frozen=True)
class Design:
    kernels: tuple[tuple[int, ...], ...]  # block by block, the side of each convolution
    widths: tuple[int, ...] = (64, 128, 256, 512, 512)
    dense: tuple[int, ...] = (4096, 4096)  # none means global average pooling
    size: int = 224
    first_stride: int = 1
    padding: str = "same"
    pool: int = 2
    last_pool: bool = True
    lrn: bool = False
    batch_norm: bool = False
    embedding: bool = False  # the last dense layer is a face embedding, under a cosine top
    mirror_pass: bool = True  # an exported face network averages a face with its mirror image, at twice the cost


_A = Design(((3,), (3,), (3, 3), (3, 3), (3, 3)))
_D = Design(((3, 3), (3, 3), (3, 3, 3), (3, 3, 3), (3, 3, 3)))
_FACE = replace(_D, size=96, first_stride=2, last_pool=False, batch_norm=True, embedding=True)
DESIGNS = {
    "vgg11": _A,
    "vgg11-lrn": replace(_A, lrn=True),
    "vgg13": Design(((3, 3),) * 5),
    "vgg16-c": Design(((3, 3), (3, 3), (3, 3, 1), (3, 3, 1), (3, 3, 1))),
    "vgg16": _D,
    "vgg19": Design(((3, 3), (3, 3), (3, 3, 3, 3), (3, 3, 3, 3), (3, 3, 3, 3))),
    "nin": Design(
        ((11, 1, 1), (5, 1, 1), (3, 1, 1), (3, 1, 1)),
        widths=(96, 256, 384, 10),
        dense=(),
        first_stride=4,
        padding="valid",
        pool=3,
        last_pool=False,
    ),
    FACE_NETWORK: replace(_FACE, widths=(32, 48, 128, 192, 256), dense=(512, 128)),
    "vgg16-face-wide": replace(_FACE, widths=(32, 64, 128, 256, 320), dense=(768, 256), mirror_pass=False),
}


@dataclass(frozen=True)
class Architecture:
    """A row of the table with its options; None takes the row's own value."""

    name: str = FACE_NETWORK
    width: float = 1.0
    size: int | None = None
    batch_norm: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", _FORMER_NAMES.get(self.name, self.name))

    @property
    def design(self) -> Design:
        if self.name not in DESIGNS:
            raise FaceVerifyError(f"expected one of {', '.join(DESIGNS)}, got {self.name}")
        row = DESIGNS[self.name]
        # NiN's ten last channels and the face embedding are outputs rather than capacity, so they keep their size.
        design = replace(
            row,
            widths=tuple(self._scaled(width, keep=width == 10) for width in row.widths),
            dense=tuple(self._scaled(units, keep=row.embedding and units == row.dense[-1]) for units in row.dense),
            size=self.size or row.size,
            batch_norm=row.batch_norm if self.batch_norm is None else self.batch_norm,
        )
        smallest = 32 if row.dense else 195
        if design.size < smallest:
            raise FaceVerifyError(f"{self.name}: expected an input of {smallest} px or more, got {design.size}")
        return design

    def _scaled(self, channels: int, keep: bool) -> int:
        return channels if keep else max(4, round(channels * self.width))


def build(architecture: Architecture, classes: int = 1000, cosine_top: bool | None = None) -> keras.Model:
    """A classifier with random weights. It outputs logits, or cosines where the top is the face network's."""
    design = architecture.design
    cosine_top = design.embedding if cosine_top is None else cosine_top
    features = pictures = keras.Input((design.size, design.size, 3), name="pictures")
    for block, (kernels, width) in enumerate(zip(design.kernels, design.widths, strict=True), 1):
        last = block == len(design.kernels)
        if last and not design.dense:
            features = layers.Dropout(0.5, name="dropout")(features)
        for position, kernel in enumerate(kernels, 1):
            name, first = f"block{block}_conv{position}", block == position == 1
            stride = design.first_stride if first else 1
            convolution = Conv2D(width, kernel, stride, design.padding, use_bias=not design.batch_norm, name=name)
            features = normalised(convolution(features), name, design.batch_norm)
            if first and design.lrn:
                features = LocalResponseNormalization(name="lrn")(features)
        if design.last_pool or not last:
            features = layers.MaxPooling2D(design.pool, 2, name=f"block{block}_pool")(features)
    features = (layers.Flatten(name="flatten") if design.dense else layers.GlobalAveragePooling2D(name="average"))(
        features
    )
    for number, units in enumerate(design.dense, 6):
        name = f"fc{number}"
        features = layers.Dense(units, use_bias=not design.batch_norm, name=name)(features)
        features = normalised(features, name, design.batch_norm, relu=not (cosine_top and number == 7))
        if not cosine_top:
            features = layers.Dropout(0.5, name=f"{name}_dropout")(features)
    top = (CosineDense if cosine_top else layers.Dense)(classes, dtype="float32", name="top")
    return keras.Model(pictures, top(features), name=architecture.name)


def remove_top(classifier: keras.Model) -> keras.Model:
    """The same layers and weights, ending where the top layer began."""
    return keras.Model(classifier.input, classifier.get_layer("top").input, name="tower")


def twin_towers(tower: keras.Model) -> keras.Model:
    """A Siamese network: two inputs through one set of weights."""
    left, right = (keras.Input(tower.input_shape[1:], name=side) for side in ("left", "right"))
    return keras.Model([left, right], [tower(left), tower(right)], name="siamese")
