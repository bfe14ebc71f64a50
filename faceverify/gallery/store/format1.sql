-- Gallery format 1. A new gallery runs this step and then each later one, so released steps never change.

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value
) WITHOUT ROWID;

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    photos INTEGER NOT NULL DEFAULT 0,
    template BLOB,                      -- the mean embedding of their faces
    revision INTEGER NOT NULL DEFAULT 0 -- lets a cache read only the people who changed
);
CREATE INDEX people_by_revision ON people (revision);

-- One row for each distinct file content that was indexed.
CREATE TABLE contents (
    hash BLOB PRIMARY KEY,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    orientation INTEGER NOT NULL,
    unreadable TEXT
) WITHOUT ROWID;

CREATE TABLE photos (
    path BLOB PRIMARY KEY,              -- bytes, since a path need not be valid UTF-8
    hash BLOB NOT NULL REFERENCES contents,
    stamp TEXT NOT NULL,
    own_drive INTEGER NOT NULL          -- on a drive mounted inside the indexed folder
) WITHOUT ROWID;
CREATE INDEX photos_by_hash ON photos (hash);

CREATE TABLE faces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB NOT NULL,
    enrolled_from BLOB,                 -- NULL for a face in an indexed photo
    geometry TEXT NOT NULL,             -- JSON: box, landmarks, score
    problem TEXT,
    embedding BLOB NOT NULL
);
CREATE INDEX faces_by_hash ON faces (hash);
CREATE INDEX searchable_faces ON faces (id) WHERE enrolled_from IS NULL AND problem IS NULL;

CREATE TABLE crops (
    face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

-- What the user said.
CREATE TABLE names (
    face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE
);
CREATE INDEX names_by_person ON names (person);

CREATE TABLE rejections (
    face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (face, person)
) WITHOUT ROWID;
CREATE INDEX rejections_by_person ON rejections (person);

-- Faces on different sides of one split never share a group.
CREATE TABLE splits (
    face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    split INTEGER NOT NULL,
    side INTEGER NOT NULL,
    PRIMARY KEY (face, split)
) WITHOUT ROWID;
CREATE INDEX splits_by_side ON splits (split, side);

CREATE TABLE forgotten (
    hash BLOB NOT NULL,
    box TEXT NOT NULL,
    PRIMARY KEY (hash, box)
) WITHOUT ROWID;

-- What the program guessed, and can work out again.
CREATE TABLE grouped (
    face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
    number INTEGER NOT NULL
);
CREATE INDEX grouped_by_number ON grouped (number);

CREATE TABLE search_cache (
    generation INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    faces BLOB NOT NULL,
    codes BLOB NOT NULL
);
