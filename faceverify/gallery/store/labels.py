"""What was said about faces: whose they are, whose they are not, which were split apart, and which are ignored."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from faceverify.gallery.store.records import Labels
from faceverify.gallery.store.rows import (
    GROUPED,
    IGNORED,
    LABELS,
    NAMES,
    REJECTIONS,
    REMOVALS,
    SPLITS,
    JournalledRepository,
)
from faceverify.gallery.store.sql import AMONG, as_json

# Both are subqueries about the outer query's row of `faces`. The table `twins` links duplicates; see `faces.py`.
IS_LABELLED = " OR ".join(
    [f"EXISTS (SELECT 1 FROM {table} WHERE face = faces.id)" for table in (*(one.name for one in LABELS), "changes")]
    + ["EXISTS (SELECT 1 FROM twins JOIN names ON face = enrolled WHERE in_library = faces.id)"]
)
DUPLICATES_PERSON = """
    SELECT theirs.person FROM twins JOIN names AS theirs ON theirs.face = enrolled WHERE in_library = faces.id
    AND NOT EXISTS (SELECT 1 FROM rejections WHERE rejections.face = in_library AND rejections.person = theirs.person)
    ORDER BY enrolled LIMIT 1
"""

_RULED_OUT = """
    SELECT face, person FROM rejections WHERE {which} UNION
    SELECT face, person FROM (
        SELECT theirs.face AS face, names.person AS person FROM splits AS ours JOIN names ON names.face = ours.face
        JOIN splits AS theirs ON theirs.split = ours.split AND theirs.side != ours.side
        WHERE NOT EXISTS (SELECT 1 FROM names AS own WHERE own.face = theirs.face)
    ) AS apart WHERE {which}
"""


class LabelTables(JournalledRepository):
    def of(self, face_ids: Iterable[int] | None = None) -> defaultdict[int, Labels]:
        """The labels of these faces, or of all. A face that has none gets empty `Labels`."""
        where, values = ("", []) if face_ids is None else (f"WHERE face {AMONG}", [as_json(face_ids)])
        fields: dict[int, dict[str, Any]] = defaultdict(dict)
        for face, person, from_tag in self._rows(f"SELECT face, person, from_tag FROM names {where}", *values):
            fields[face] |= {"person": person, "from_tag": bool(from_tag)}
        for name, table in (("rejected", "rejections"), ("removed", "removals")):
            for face, person in self._rows(f"SELECT face, person FROM {table} {where} ORDER BY face, person", *values):
                fields[face].setdefault(name, []).append(person)
        sides = f"SELECT face, split, side FROM splits {where} ORDER BY face, split"
        for face, split, side in self._rows(sides, *values):
            fields[face].setdefault("sides", {})[split] = side
        for face in self._column(f"SELECT face FROM ignored {where}", *values):
            fields[face]["ignored"] = True
        return defaultdict(Labels, {face: Labels(**said) for face, said in fields.items()})

    def put(self, labels_by_face: dict[int, Labels]) -> None:
        """Replace each face's labels. Labels about a person who no longer exists are left out."""
        these, said = (f"face {AMONG}", as_json(labels_by_face)), labels_by_face.items()
        mentioned = {one for _, labels in said for one in (labels.person or 0, *labels.rejected, *labels.removed)}
        people = set(self._column(f"SELECT id FROM people WHERE id {AMONG}", as_json(mentioned)))
        named = {face: labels for face, labels in said if labels.person in people}
        with_duplicates = f"face {AMONG} OR face IN (SELECT in_library FROM twins WHERE enrolled {AMONG})"
        self._writer.delete(GROUPED, with_duplicates, *[as_json(named)] * 2)
        names = [{"face": face, "person": one.person, "from_tag": one.from_tag} for face, one in named.items()]
        self._writer.replace(NAMES, names, *these)
        for field, table in (("rejected", REJECTIONS), ("removed", REMOVALS)):
            denied = [{"face": face, "person": person} for face, one in said for person in getattr(one, field)]
            self._writer.replace(table, (row for row in denied if row["person"] in people), *these)
        sides = [
            {"face": face, "split": split, "side": side} for face, one in said for split, side in one.sides.items()
        ]
        self._writer.replace(SPLITS, sides, *these)
        self._writer.replace(IGNORED, ({"face": face} for face, labels in said if labels.ignored), *these)

    def pass_on(self, face_id: int, successor: int, keep: bool) -> None:
        """Give a face's labels, duplicates and group to the same face in another version of the photo."""
        both = self.of([face_id, successor])
        for table, column, rest in (("twins", "in_library", "enrolled"), ("grouped", "face", "number")):
            theirs = f"SELECT ?, {rest} FROM {table} WHERE {column} = ?"
            self._run(f"INSERT INTO {table} ({column}, {rest}) {theirs} ON CONFLICT DO NOTHING", successor, face_id)
            if not keep:
                self._run(f"DELETE FROM {table} WHERE {column} = ?", face_id)
        tag = "UPDATE faces SET tag = (SELECT tag FROM faces WHERE id = ?) WHERE id = ? AND tag IS NULL"
        self._run(tag, face_id, successor)
        self.put({successor: both[successor].filled_from(both[face_id])} | ({} if keep else {face_id: Labels()}))

    def new_split(self) -> int:
        return self._one("UPDATE state SET last_split = last_split + 1 RETURNING last_split")

    def split(self, *sides: Iterable[int]) -> None:
        """Record a split, so that faces on different sides of it never share a group again."""
        number = self.new_split()
        self._writer.put(
            SPLITS, ({"face": face, "split": number, "side": side} for side, some in enumerate(sides) for face in some)
        )

    def rejected_faces(self, person: int) -> set[int]:
        return set(self._column("SELECT face FROM rejections WHERE person = ?", person))

    def about(self, person: int) -> list[int]:
        """The faces that were said to be, or not to be, this person's."""
        each = (f"SELECT face FROM {table} WHERE person = ?1" for table in ("names", "rejections", "removals"))
        return self._column(f"{' UNION '.join(each)} ORDER BY face", person)

    def ruled_out_faces(self, person: int) -> set[int]:
        """Faces rejected for this person, and unnamed ones that were split from one of theirs."""
        return {face_id for face_id, _ in self._rows(_RULED_OUT.format(which="person = ?1"), person)}

    def ruled_out_people(self, face_id: int) -> set[int]:
        return {person for _, person in self._rows(_RULED_OUT.format(which="face = ?1"), face_id)}

    def ruled_out(self, face_ids: Iterable[int]) -> set[tuple[int, int]]:
        """Pairs of one of these faces and a person whom it was rejected for or split from."""
        return set(self._rows(_RULED_OUT.format(which=f"face {AMONG}"), *[as_json(face_ids)] * 2))
