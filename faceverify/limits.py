"""The most that is accepted of each kind of input. docs/cli.md and docs/media.md list them."""

PHOTO_BYTES = 256 * 2**20
CAMERA_PIXELS = 256_000_000  # JPEG and HEIC, which phones write at 200 megapixels
OTHER_PIXELS = 80_000_000
FACES_IN_PHOTO = 1_000
NAME_CHARACTERS = 200  # also of an ID
UPLOAD_BYTES = 100 * 2**20
UPLOAD_FILES = 100  # in one request
UPLOAD_BYTES_HELD = 512 * 2**20  # by all the requests in one server process
UPLOAD_PAUSE_SECONDS = 30
WAITING_REQUESTS = 64
LIST_ROWS = 1_000_000
LIST_BYTES = 256 * 2**20
METADATA_BYTES = 16 * 2**10
SIDECAR_BYTES = 16 * 2**20
UNDO_STEPS = 100
UNDO_DAYS = 30
AUDIT_DAYS = 90  # unless another time is stated
MOST_DAYS = 36_500  # that can be stated
AUDIT_RECORDS_WAITING = 100_000  # in one process, for a gallery that is locked
SMALLEST_FACE = 16  # pixels; the least that can be asked for
VIDEO_BYTES = 64 * 2**30
VIDEO_SECONDS = 4 * 3600
VIDEO_PIXELS = 36_000_000  # a frame of 8K
FACES_IN_VIDEO = 4_000  # tracks, each of which keeps a crop
