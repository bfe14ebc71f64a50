"""Each loss is a pure function from a batch to one number."""

from keras import ops

from faceverify_training.networks.layers import Tensor
from faceverify_training.networks.mining import distances, hard_negatives, pair_masks, semi_hard_negatives


def margin_softmax(cosines: Tensor, people: Tensor, margin: Tensor, scale: float = 24.0) -> Tensor:
    """CosFace (Wang et al., 2018), over the faces whose person is known."""
    own = ops.one_hot(ops.maximum(people, 0), cosines.shape[-1])
    return _mean_where(
        ops.categorical_crossentropy(own, scale * (cosines - margin * own), from_logits=True), people >= 0
    )


def teacher_loss(unit_embeddings: Tensor, unit_targets: Tensor) -> Tensor:
    return 1 - ops.mean(ops.sum(unit_embeddings * unit_targets, axis=1))


def length_loss(embeddings: Tensor, target_lengths: Tensor) -> Tensor:
    """Hold each embedding's length, from which a cohort tells how much of the face was seen. A target of 0 is none."""
    lengths = ops.norm(ops.cast(embeddings, "float32"), axis=1)
    return _mean_where(ops.square(lengths / ops.maximum(target_lengths, 1e-6) - 1), target_lengths > 0)


def contrastive_loss(unit_embeddings: Tensor, people: Tensor, near: float = 0.8, far: float = 1.25) -> Tensor:
    """Pull one person's faces within `near` and push two people's beyond `far` (after Hadsell et al., 2006).

    Each side averages only the pairs that break their margin, or the many easy pairs would drown them.
    """
    distance = distances(unit_embeddings)
    same, different = pair_masks(people)
    pull = _mean_where(distance - near, same & (distance > near))
    return pull + _mean_where(far - distance, different & (distance < far))


def triplet_loss(unit_embeddings: Tensor, people: Tensor, hard: bool = False, margin: float = 0.2) -> Tensor:
    """Every anchor and positive with one mined negative (Schroff et al., 2015)."""
    distance = distances(unit_embeddings)
    same, different = pair_masks(people)
    negative = (hard_negatives if hard else semi_hard_negatives)(distance, different)
    return _mean_where(ops.relu(distance - negative + margin), same)


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    weights = ops.cast(mask, "float32")
    return ops.sum(values * weights) / ops.maximum(ops.sum(weights), 1.0)
