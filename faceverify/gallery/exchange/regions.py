"""Which face a named region in a photo's metadata lies on."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from faceverify.faces.detections import overlaps
from faceverify.faces.pairing import greedy_pairs
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import Content, StoredFace, Transaction, short_tag
from faceverify.media.metadata import Metadata
from faceverify.media.regions import Region

Thing = TypeVar("Thing")

_TAG_OVERLAP = 0.2  # other programs draw larger boxes than ours


def placement(region: Region) -> tuple[tuple[float, ...], bytes]:
    """A region's area and a digest of its name. The gallery stores these for a tag that an edit misplaced."""
    return region.area_xyxy, short_tag(name_digest(region.name))


def unlisted_mark(name: str) -> tuple[tuple[float, ...], bytes]:
    """The mark that keeps a photo's list of people from restoring a forgotten name: a `placement` with no area."""
    return (), short_tag(name_digest(name))


def fitting(regions: Iterable[Region], metadata: Metadata) -> list[Region]:
    return [region for region in regions if region.fits(metadata.stored_size, is_turned=metadata.orientation > 4)]


def faces_under(
    regions: Iterable[Region], faces: list[StoredFace], metadata: Metadata, content: Content
) -> dict[Region, StoredFace]:
    """Each region that still fits the picture, with the face that it lies on, if any."""
    return regions_at(fitting(regions, metadata), faces, [face.box for face in faces], metadata, content)


def tags_on_faces(
    tx: Transaction, regions: Iterable[Region], faces: list[StoredFace], metadata: Metadata, content: Content
) -> dict[Region, StoredFace]:
    """`faces_under`, without the regions that an edit left over someone else."""
    misplaced = tx.photos.misplaced_tags(content.hash)
    return {
        region: face
        for region, face in faces_under(regions, faces, metadata, content).items()
        if not misplaced or placement(region) not in misplaced or face.has_tag(name_digest(region.name))
    }


def regions_at(
    regions: Sequence[Region],
    things: Sequence[Thing],
    boxes: Sequence[Sequence[float]],
    metadata: Metadata,
    content: Content,
) -> dict[Region, Thing]:
    """Pair each region with the thing whose box it overlaps most, if any. No thing gets two regions."""
    if not regions or not things:
        return {}
    shares = np.array(boxes) / ((content.width, content.height) * 2)
    overlap = np.array([overlaps(np.array(metadata.upright(region.area_xyxy)), shares) for region in regions])
    return {regions[row]: things[column] for row, column in greedy_pairs(overlap, allowed=overlap > _TAG_OVERLAP)}
