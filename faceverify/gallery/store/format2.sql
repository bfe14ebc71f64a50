-- From format 1 to format 2. docs/formats.md lists the tables that result.

-- The gallery as a whole, in one row.
CREATE TABLE state (
    model TEXT,                         -- the fingerprint of the model that made the embeddings
    model_name TEXT,
    model_folder BLOB,                  -- NULL for the shipped model
    alike REAL,                         -- that model's score for two faces that may be one person's
    staged_model TEXT,
    faces_epoch BLOB NOT NULL,          -- random, and replaced when a cache in memory must start again
    people_epoch BLOB NOT NULL,
    revision INTEGER NOT NULL,
    last_group INTEGER NOT NULL,
    last_split INTEGER NOT NULL,
    needs_scrub INTEGER NOT NULL,
    unrecorded_sidecars INTEGER NOT NULL -- format 1 wrote sidecars without noting where
);
INSERT INTO state VALUES (
    (SELECT value FROM meta WHERE key = 'model'),
    (SELECT value FROM meta WHERE key = 'model_name'),
    (SELECT value FROM meta WHERE key = 'model_folder'),
    NULL, NULL, randomblob(8), randomblob(8), 0,
    (SELECT ifnull(max(id), 0) FROM faces),
    (SELECT ifnull(max(split), 0) FROM splits),
    EXISTS (SELECT 1 FROM meta WHERE key = 'needs_scrub' AND value),
    EXISTS (SELECT 1 FROM meta WHERE key = 'wrote_sidecars' AND value)
);
DROP TABLE meta;

-- People

CREATE TABLE new_people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT NOT NULL,                  -- the same for all spellings of the name
    exact_id TEXT UNIQUE,               -- the caller's own
    metadata TEXT,                      -- JSON
    photos INTEGER NOT NULL DEFAULT 0,
    quality REAL NOT NULL DEFAULT 0,    -- of the best face in the template
    revision INTEGER NOT NULL DEFAULT 0,-- lets a cache read only the people who changed
    stale INTEGER NOT NULL DEFAULT 0,
    template BLOB
);
INSERT INTO new_people (id, name, key, photos, stale) SELECT id, name, key, photos, 1 FROM people;
DROP TABLE people;
ALTER TABLE new_people RENAME TO people;
CREATE INDEX people_by_key ON people (key, exact_id);
CREATE UNIQUE INDEX one_person_a_name ON people (key) WHERE exact_id IS NULL;
CREATE INDEX people_by_revision ON people (revision);
CREATE INDEX stale_people ON people (id) WHERE stale;

-- Random identifiers by which an import recognises a person. One with no person marks someone who was forgotten.
CREATE TABLE uids (
    uid TEXT PRIMARY KEY,
    person INTEGER REFERENCES people ON DELETE SET NULL
) WITHOUT ROWID;
CREATE INDEX uids_by_person ON uids (person);
INSERT INTO uids SELECT lower(hex(randomblob(12))), id FROM people;

-- Photos

DELETE FROM photos WHERE hash IN (SELECT hash FROM contents WHERE unreadable IS NOT NULL);
DELETE FROM contents WHERE unreadable IS NOT NULL;
ALTER TABLE contents DROP COLUMN unreadable;
ALTER TABLE contents DROP COLUMN orientation;
ALTER TABLE contents ADD COLUMN detector TEXT;
ALTER TABLE contents ADD COLUMN smallest_face INTEGER;

ALTER TABLE photos DROP COLUMN own_drive;
ALTER TABLE photos ADD COLUMN taken TEXT;
-- Set until an index runs to its end, which then looks for what these photos were moved or edited from.
ALTER TABLE photos ADD COLUMN fresh INTEGER NOT NULL DEFAULT 0;
CREATE INDEX fresh_photos ON photos (hash) WHERE fresh;

-- Contents that may have lost their last path.
CREATE TABLE loose (hash BLOB PRIMARY KEY REFERENCES contents ON DELETE CASCADE) WITHOUT ROWID;
INSERT INTO loose SELECT hash FROM contents WHERE hash NOT IN (SELECT hash FROM photos);

-- Format 1 did not note the folders that were given, so it gets the outermost ones that hold photos.
CREATE TABLE folders (path BLOB PRIMARY KEY) WITHOUT ROWID;

-- Faces

ALTER TABLE faces RENAME COLUMN problem TO code;
UPDATE faces SET code = code_of(code) WHERE code IS NOT NULL;
ALTER TABLE faces ADD COLUMN tag BLOB;  -- a digest of the name that another program's tag last gave it
CREATE INDEX faces_by_tag ON faces (tag) WHERE tag IS NOT NULL;

-- Duplicates: a face is stored twice if its photo was both enrolled and indexed. The indexed row takes the other's name.
CREATE TABLE twins (
    in_library INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    enrolled INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    PRIMARY KEY (in_library, enrolled)
) WITHOUT ROWID;
CREATE INDEX twins_by_enrolled ON twins (enrolled);
INSERT INTO twins
    SELECT other.id, one.id FROM faces AS one JOIN faces AS other USING (hash)
    WHERE one.enrolled_from IS NOT NULL AND other.enrolled_from IS NULL AND same_place(one.geometry, other.geometry);

-- New embeddings gather here, so that a migration can be resumed and locks the gallery only to swap them in.
CREATE TABLE staged (face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE, embedding BLOB NOT NULL);

-- What the user said

ALTER TABLE names ADD COLUMN from_tag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE names ADD COLUMN outlier INTEGER NOT NULL DEFAULT 0; -- unlike their other faces, and not in the template
CREATE INDEX disputed_tags ON names (face) WHERE from_tag AND outlier;

-- Faces that were taken from a person without being rejected as someone else's.
CREATE TABLE removals (
    face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (face, person)
) WITHOUT ROWID;
CREATE INDEX removals_by_person ON removals (person);

CREATE TABLE ignored (face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE);

CREATE TABLE history (step INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, person INTEGER);
CREATE TABLE history_faces (
    step INTEGER NOT NULL REFERENCES history ON DELETE CASCADE,
    face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    labels TEXT NOT NULL,               -- JSON: as they were before the step
    PRIMARY KEY (face, step)
) WITHOUT ROWID;
CREATE INDEX history_faces_by_step ON history_faces (step);
CREATE TABLE history_people (
    step INTEGER NOT NULL REFERENCES history ON DELETE CASCADE,
    person INTEGER NOT NULL,
    earlier TEXT,                       -- JSON: null if the step added them; NULL if it left them as they were
    PRIMARY KEY (step, person)
) WITHOUT ROWID;

-- Each name that was written to a sidecar. One with no person is still to be erased there.
CREATE TABLE regions (
    sidecar BLOB NOT NULL,
    area TEXT NOT NULL,                 -- JSON
    digest INTEGER NOT NULL,            -- two bytes of the name's hash: enough to find it there, too few to guess it
    person INTEGER REFERENCES people ON DELETE SET NULL,
    copied INTEGER NOT NULL,            -- another program's tag, copied so that the new sidecar would not hide it
    PRIMARY KEY (sidecar, area, digest)
) WITHOUT ROWID;
CREATE INDEX regions_by_person ON regions (person);
CREATE INDEX regions_by_area ON regions (area);

-- What the program worked out

CREATE TABLE new_grouped (
    face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
    number INTEGER                      -- NULL for a face that was looked at and joined no group
);
INSERT INTO new_grouped SELECT * FROM grouped WHERE face NOT IN (SELECT in_library FROM twins);
DROP TABLE grouped;
ALTER TABLE new_grouped RENAME TO grouped;
CREATE INDEX grouped_by_number ON grouped (number);

DROP TABLE search_cache;
CREATE TABLE search_cache (checksum INTEGER NOT NULL, faces BLOB NOT NULL, codes BLOB NOT NULL);

-- Invariants

CREATE TRIGGER name_added AFTER INSERT ON names BEGIN
    UPDATE people SET stale = 1 WHERE id = new.person AND NOT stale;
    DELETE FROM grouped WHERE face = new.face OR face IN (SELECT in_library FROM twins WHERE enrolled = new.face);
END;
CREATE TRIGGER name_dropped AFTER DELETE ON names BEGIN
    UPDATE people SET stale = 1 WHERE id = old.person AND NOT stale;
END;
CREATE TRIGGER person_dropped AFTER DELETE ON people BEGIN
    UPDATE state SET people_epoch = randomblob(8);
END;
CREATE TRIGGER path_dropped AFTER DELETE ON photos BEGIN
    INSERT INTO loose SELECT old.hash WHERE old.hash NOT IN (SELECT hash FROM loose);
END;
CREATE TRIGGER path_changed AFTER UPDATE OF hash ON photos WHEN new.hash != old.hash BEGIN
    INSERT INTO loose SELECT old.hash WHERE old.hash NOT IN (SELECT hash FROM loose);
END;
