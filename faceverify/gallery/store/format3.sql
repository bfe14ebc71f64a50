-- From format 2 to format 3. docs/formats.md lists the tables that result. Times are seconds since 1970.

-- The model

ALTER TABLE state DROP COLUMN alike;
ALTER TABLE state ADD COLUMN calibration TEXT;  -- JSON, as in a card; NULL until an upgraded gallery has met its model

-- The journal. `history_of_format_2.py` fills it from the old tables, and drops them.

CREATE TABLE steps (id INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, time INTEGER NOT NULL);
CREATE TABLE changes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    number INTEGER NOT NULL,            -- rises within a step
    relation TEXT NOT NULL,             -- the table
    old_row TEXT,                       -- JSON; NULL if the step added the row
    new_row TEXT,                       -- NULL if it deleted the row
    -- What the rows refer to. A person need no longer exist.
    face INTEGER REFERENCES faces ON DELETE CASCADE,
    content BLOB,
    old_person INTEGER,
    new_person INTEGER
);
CREATE INDEX changes_by_step ON changes (step, number);
CREATE UNIQUE INDEX changes_by_face ON changes (face, step, number) WHERE face IS NOT NULL;
CREATE INDEX changes_by_content ON changes (content) WHERE content IS NOT NULL;
CREATE INDEX changes_by_old_person ON changes (old_person) WHERE old_person IS NOT NULL;
CREATE INDEX changes_by_new_person ON changes (new_person) WHERE new_person IS NOT NULL;

-- People

ALTER TABLE people ADD COLUMN enrolled_at INTEGER;
ALTER TABLE people ADD COLUMN matched_at INTEGER;                   -- the start of that day, in UTC
ALTER TABLE people ADD COLUMN consistency REAL NOT NULL DEFAULT 1;  -- the mean score between two of their faces
ALTER TABLE people ADD COLUMN covered REAL NOT NULL DEFAULT 0;      -- the share of the template's faces that are partly hidden
UPDATE people SET enrolled_at = now();
ALTER TABLE state ADD COLUMN people INTEGER NOT NULL DEFAULT 0;     -- how many, which every match needs to know
UPDATE state SET people = (SELECT count(*) FROM people);

-- Files may still call a person by a name that they had before a renaming or a merge.
CREATE TABLE former_names (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (person, name)
) WITHOUT ROWID;

-- Faces

-- Format 2 could leave an enrolled face with nobody, where no `forget` would find it.
CREATE TEMPORARY TABLE nobodys AS SELECT id FROM faces WHERE enrolled_from IS NOT NULL
    AND id NOT IN (SELECT face FROM names UNION SELECT face FROM removals UNION SELECT face FROM rejections);
DELETE FROM crops WHERE face IN nobodys;
DELETE FROM staged WHERE face IN nobodys;
DELETE FROM twins WHERE enrolled IN nobodys;
DELETE FROM history_faces WHERE face IN nobodys;
DELETE FROM faces WHERE id IN nobodys;
DROP TABLE nobodys;

-- The signature identifies a forgotten face in an edited file. The next index adds one to each mark of format 2.
ALTER TABLE forgotten ADD COLUMN signature BLOB;
UPDATE contents SET detector = NULL WHERE hash IN (SELECT hash FROM forgotten);

-- Tags that an edit left behind, over another face or none; and, with an empty area, a forgotten person's listed names.
CREATE TABLE misplaced_tags (
    hash BLOB NOT NULL REFERENCES contents ON DELETE CASCADE,
    area TEXT NOT NULL,                 -- JSON
    tag BLOB NOT NULL,                  -- one byte of the name's digest
    PRIMARY KEY (hash, area, tag)
) WITHOUT ROWID;

-- Files that crashed a decoder, under that release.
CREATE TABLE crashes (hash BLOB PRIMARY KEY, version TEXT NOT NULL) WITHOUT ROWID;

CREATE TRIGGER name_changed AFTER UPDATE OF person, from_tag ON names BEGIN
    UPDATE people SET stale = 1 WHERE id IN (old.person, new.person) AND NOT stale;
END;

-- Pictures

-- More is now read from each file and from its folder, so the next index reads them all once more.
UPDATE photos SET stamp = stamp || ' ';

-- Who is in a picture, where a file does not say which face is theirs. A name that is inferred from that is
-- `from_tag`, on a face that has no `tag`.
CREATE TABLE listed_people (
    hash BLOB NOT NULL REFERENCES contents ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (hash, person)
) WITHOUT ROWID;
CREATE INDEX listed_people_by_person ON listed_people (person);
-- The journal's latest step, or 0, when all names were last inferred. NULL if a list has changed since.
ALTER TABLE state ADD COLUMN inferred_after INTEGER;

-- The same for the files of one picture, such as an original, its edit and its clip. NULL for a file by itself.
ALTER TABLE contents ADD COLUMN picture BLOB;
CREATE INDEX contents_by_picture ON contents (picture) WHERE picture IS NOT NULL;

CREATE TABLE exclusions (folder BLOB NOT NULL, pattern TEXT NOT NULL, PRIMARY KEY (folder, pattern)) WITHOUT ROWID;

ALTER TABLE folders ADD COLUMN unfinished INTEGER NOT NULL DEFAULT 0;  -- an index of it has not run to its end

CREATE TABLE thumbnails (hash BLOB PRIMARY KEY REFERENCES contents ON DELETE CASCADE, jpeg BLOB NOT NULL);

-- The audit trail

-- Random. It keeps a queued audit record out of another gallery that has since taken this one's place.
ALTER TABLE state ADD COLUMN identity BLOB;
UPDATE state SET identity = randomblob(16);

CREATE TABLE audit (
    time INTEGER NOT NULL,              -- in microseconds
    nonce INTEGER NOT NULL,             -- random; with the time, it identifies the record
    action TEXT NOT NULL,
    uid TEXT REFERENCES uids ON DELETE SET NULL, -- which follows its person through a merge, and back
    decision TEXT NOT NULL,
    code TEXT,
    api_key TEXT,                       -- its name
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (time, nonce)
) WITHOUT ROWID;
CREATE INDEX audit_by_uid ON audit (uid) WHERE uid IS NOT NULL;
CREATE INDEX audit_by_expiry ON audit (expires_at);
