"""Which pairs and triplets of a batch to learn from. A negative label marks a face of nobody known."""

from keras import ops

from faceverify_training.networks.layers import Tensor

_FAR = 4.0  # beyond any distance between unit vectors


def distances(unit_embeddings: Tensor) -> Tensor:
    return ops.sqrt(ops.maximum(2 - 2 * ops.matmul(unit_embeddings, ops.transpose(unit_embeddings)), 1e-6))


def pair_masks(people: Tensor) -> tuple[Tensor, Tensor]:
    """Which ordered pairs of distinct faces show the same person, and which show two people."""
    known = (people[:, None] >= 0) & (people[None, :] >= 0)
    equal = ops.equal(people[:, None], people[None, :])
    positions = ops.arange(ops.shape(people)[0])
    return known & equal & ops.not_equal(positions[:, None], positions[None, :]), known & ~equal


def hard_negatives(distance: Tensor, different: Tensor) -> Tensor:
    """For each anchor, the distance to the nearest other person."""
    return ops.min(ops.where(different, distance, _FAR), axis=1, keepdims=True)


def semi_hard_negatives(distance: Tensor, different: Tensor) -> Tensor:
    """For each anchor and positive, the nearest other person beyond the positive, or else the farthest."""
    fixed = ops.stop_gradient(distance)
    to_others = ops.where(different, fixed, -1.0)
    beyond = ops.where(to_others[:, None, :] > fixed[:, :, None], to_others[:, None, :], _FAR)
    chosen = ops.where(
        ops.min(beyond, axis=2) < _FAR, ops.argmin(beyond, axis=2), ops.argmax(to_others, axis=1)[:, None]
    )
    return ops.take_along_axis(ops.where(different, distance, _FAR), chosen, axis=1)
