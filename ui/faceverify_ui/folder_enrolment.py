"""A folder's enrolment. It belongs to the server, so every tab sees it, also after a reload."""

from pathlib import Path

from faceverify import Gallery
from faceverify.gallery.results import Enrolment
from faceverify_ui.jobs import Job


class FolderEnrolment:
    """Starts enrolling at once. `results` fills as photos are stored, so a stopped job can be undone too."""

    def __init__(self, gallery: Gallery, folder: Path) -> None:
        self._gallery, self.folder = gallery, folder
        self.results: list[Enrolment] = []
        self.retried: dict[str, Enrolment] = {}  # by photo, for those that were refused at first
        self.job = Job(
            lambda progress: gallery.enroll_folders(folder, progress=progress, on_result=self.results.append)
        )

    def standing(self) -> list[Enrolment]:
        """The latest result for each photo, leaving out what was undone or forgotten since."""
        stored = [result.face for result in (*self.results, *self.retried.values()) if result.face]
        kept = {None, *(face.face for face in (self._gallery.faces(stored) if stored else ()) if face.person)}
        retried = {photo: result for photo, result in self.retried.items() if result.face in kept}
        return [retried.get(result.photo, result) for result in self.results if result.face in kept]
