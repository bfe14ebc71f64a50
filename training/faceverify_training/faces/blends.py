"""Synthetic faces, each mixed from two people's. They need no more data, but only a teacher can label them."""

import functools
from collections.abc import Callable

import numpy as np
from keras import ops

from faceverify.models.embedder import CROP_SIDE
from faceverify_training.engine.devices import devices
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.warping import Draws, X, Y, sampled, smooth_field
from faceverify_training.networks.layers import Tensor

_VIEWS = 4  # the teacher costs more than a training step, so each of its answers is used this often
_SETS_AT_HAND = 16  # each fills one batch; they take turns, so that a face's views are some steps apart
_PARTNERS = 400  # to either side, in the order of pose
DRAWS = 256  # random numbers a blend
_LANDMARK_REACH = 14.0  # pixels
# How far each place lies before the eyes, as a share of the head's depth. A slight turn shifts it by so much.
_DEPTH = np.exp(-(((X - 56) / 44) ** 2) - ((Y - 72) / 80) ** 2) - 0.8
_TURN = 7.0  # pixels


class Blends:
    """An endless series of blends. A batch number always gives the same faces, so that a run resumes exactly."""

    def __init__(
        self,
        pack: Pack,
        take: Callable[[np.ndarray], Tensor],
        faces: np.ndarray,
        seed: int,
        teach: Callable[[Tensor], np.ndarray],
    ) -> None:
        """`take` gives the crops of the pack's rows. `faces` repeats those that should be drawn more often."""
        self._pack, self._take, self._seed, self._teach = pack, take, seed, teach
        # A partner in the same pose gives one face rather than a double exposure. One from the same pack
        # lets a pack of a rare group of people yield more of that group.
        self._by_pose = faces[np.lexsort((pack.nose_offsets[faces], pack.sources[faces]))]
        self._blended = devices().compiled(blended)
        self._set = functools.lru_cache(3 * _SETS_AT_HAND)(self._new_set)

    def for_batch(self, batch_number: int, count: int) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The blends for one batch: their crops, nose offsets and targets."""
        # The sets are replaced at staggered times, which keeps the teacher's work even.
        turn, place = divmod(batch_number, _SETS_AT_HAND)
        number = (turn + place) // _VIEWS * _SETS_AT_HAND + place
        return self._set(number, count)

    def _new_set(self, number: int, count: int) -> tuple[Tensor, np.ndarray, np.ndarray]:
        random, pack = np.random.default_rng([self._seed, 5, number]), self._pack
        first = random.integers(len(self._by_pose), size=count)
        second = np.clip(first + random.integers(-_PARTNERS, _PARTNERS, count), 0, len(self._by_pose) - 1)
        first, second = self._by_pose[first], self._by_pose[second]
        landmarks = pack.landmarks_xy[first], pack.landmarks_xy[second]
        crops = self._blended(self._take(first), self._take(second), *landmarks, random.random((count, DRAWS), "f"))
        return crops, pack.nose_offsets[first], self._teach(crops)


def blended(first_rgb: Tensor, second_rgb: Tensor, first_xy: Tensor, second_xy: Tensor, table: Tensor) -> Tensor:
    """The second face is bent onto the first one's landmarks, their features are mixed, and the whole is reshaped."""
    draws = Draws(table)
    # Faces are nearly symmetric, and so are the fields.
    push = draws.normal(draws.uniform(0.5, 2.4), (8, 4, 2))
    push = ops.concatenate([push, ops.flip(push, 2) * np.array([-1, 1], np.float32)], axis=2)
    push = smooth_field(push + draws.normal(0.5, (1, 8, 2)) + draws.normal(0.8, (8, 1, 2)))
    push = push + _DEPTH * draws.normal(_TURN, (1, 1, 2))
    x, y = X + push[..., :1], Y + push[..., 1:]
    first, (right, down) = sampled(first_rgb, x, y), _bend(first_xy, second_xy, x, y)
    second = sampled(second_rgb, x + right, y + down)

    share = draws.normal(1.0, (7, 1, 1)) + draws.normal(0.6, (7, 3, 1))
    share = smooth_field(ops.concatenate([share, ops.flip(share, 2)], axis=2))
    share = ops.sigmoid(draws.uniform(0.5, 7) * share + draws.normal(0.7)) * draws.chance(0.88)
    first_skin, second_skin = (_skin(face) for face in (first, second))
    skin = first_skin + draws.uniform() * (second_skin - first_skin)
    mixed = skin * ((1 - share) * first / first_skin + share * second / second_skin)
    return ops.cast(ops.clip(mixed + 0.5, 0, 255), "uint8")


def _bend(from_xy: Tensor, to_xy: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """How far each place moves when it follows the landmarks near it."""
    start, move = (ops.reshape(points, (-1, 1, 1, 5, 2)) for points in (from_xy, to_xy - from_xy))
    pulls = ops.exp(-(ops.square(x - start[..., 0]) + ops.square(y - start[..., 1])) / (2 * _LANDMARK_REACH**2))
    pulls = pulls / (ops.sum(pulls, axis=-1, keepdims=True) + 0.02)
    return ops.sum(pulls * move[..., 0], -1, keepdims=True), ops.sum(pulls * move[..., 1], -1, keepdims=True)


def _skin(faces: Tensor) -> Tensor:
    third = CROP_SIDE // 3
    return ops.mean(faces[:, third:-16:2, third:-third:2], axis=(1, 2), keepdims=True) + 20
