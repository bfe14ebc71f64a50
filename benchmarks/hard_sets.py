"""The sets that accuracy.py and conditions.py report on. No model was trained or calibrated on their people."""

import functools

import cv2
import numpy as np

from common import subjects_of
from faceverify.evaluation.cohort import few_of_each
from faceverify.media.folders import labelled_photos
from faceverify_training.faces.occlusions import in_flat_sunglasses, in_plain_mask

FRONTAL, PROFILE = 15, 55  # degrees of yaw
COVERS = {
    "sunglasses": in_flat_sunglasses,
    "mask": lambda crop, random: in_plain_mask(crop, (60, 140, 110), random),  # Green, which the cohort lacks.
}


def sampled(folder, each):
    labelled = labelled_photos(folder)
    return [labelled[row] for row in few_of_each(np.array([label for label, _ in labelled]), each)]


class HardSets:
    """`given` holds the folders lfw, vgg, fiw and mfr2, each with one subfolder a person, and cache."""

    def __init__(self, pipeline, given):
        self.pipeline, self._given = pipeline, given

    def subjects(self, labelled, alter=None):
        return subjects_of(self.pipeline, labelled, self._given.cache, alter)

    @functools.cached_property
    def lfw(self):
        return self.subjects(labelled_photos(self._given.lfw))

    @functools.cached_property
    def everyday(self):
        return self.subjects(sampled(self._given.vgg, 150))

    @property
    def front_and_profile(self):
        faces = self.everyday[self.everyday.usable]
        return faces[abs(faces.yaw) < FRONTAL], faces[abs(faces.yaw) > PROFILE]

    @functools.cached_property
    def families(self):
        return self.subjects(labelled_photos(self._given.fiw))

    @functools.cached_property
    def real_masks(self):
        return self.subjects(labelled_photos(self._given.mfr2))

    def drawn(self, cover):
        """Two photos each of 400 LFW people with the cover drawn on and found afresh, and two others of each without."""
        random, by_person = np.random.default_rng(0), {}
        for photo in sampled(self._given.lfw, 4):
            by_person.setdefault(photo[0], []).append(photo)
        people = [photos for photos in by_person.values() if len(photos) == 4][:400]

        def covered(path):
            crops = self.pipeline.find_faces(path, "center").crops_rgb
            return (
                cv2.copyMakeBorder(COVERS[cover](crops[0], random), *[24] * 4, cv2.BORDER_REPLICATE) if crops else path
            )

        first, second = ([photo for photos in people for photo in photos[part]] for part in (np.s_[:2], np.s_[2:]))
        return self.subjects(first, (cover, covered)), self.subjects(second)
