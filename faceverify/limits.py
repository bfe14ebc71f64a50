"""The most that is accepted of each kind of input. docs/reliability.md lists them."""

PHOTO_BYTES = 256 * 2**20
CAMERA_PIXELS = 256_000_000  # JPEG and HEIC, which phones write at 200 megapixels
OTHER_PIXELS = 80_000_000
FACES_IN_PHOTO = 1_000
NAME_CHARACTERS = 200  # also of an ID
UPLOAD_BYTES = 100 * 2**20
LIST_ROWS = 1_000_000
LIST_BYTES = 256 * 2**20
METADATA_BYTES = 16 * 2**10
SIDECAR_BYTES = 16 * 2**20
UNDO_STEPS = 100
SMALLEST_FACE = 16  # pixels; the least that can be asked for
