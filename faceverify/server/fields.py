"""What each endpoint takes. One model serves a form, a JSON body and a query string."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError, ValidationError

from faceverify import limits
from faceverify.gallery.names import clean_id, clean_metadata, clean_name
from faceverify.gallery.people.erasures import UID
from faceverify.gallery.people.identify import MOST_CANDIDATES
from faceverify.gallery.photos.search import moment
from faceverify.media.sources import NamedBytes
from faceverify.models.calibration import RATES
from faceverify.reasons import Reason
from faceverify.server.collection_folder import DEFAULT_KEY, NAME
from faceverify.server.failures import RequestError, UploadName, blaming, malformed
from faceverify.server.forms import JsonObject, parsed_json
from faceverify.server.rights import Rights

JSON_BODY, FORM = "json", "form"  # validation contexts; in a form or a query string every value is text or a file

# Marks on a field, for forms and query strings.
REPEATABLE = "may be given several times"
MAY_BE_EMPTY = "an empty value means something"
IN_A_FORM = "x-in-a-form"  # a key in a structure's schema, for the text that stands for it in a form

BASE64 = {"type": "string", "format": "byte", "contentEncoding": "base64"}
_LARGEST_NUMBER = 2**53 - 1  # that every JSON parser keeps exact
_PRINTABLE = r"[^\u0000-\u001f\u007f-\u009f\u2028\u2029]"
_COORDINATE = r" *-?[0-9]{1,9}(\.[0-9]+)? *"


def _whole(value: object) -> object:
    """Accept 3.0 as 3, since JSON has only one kind of number."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _described(**keywords: Any) -> Any:
    """Add keywords to the schema, to describe what a validator checks."""
    return Field(json_schema_extra=keywords)


def _one_of(*names: str) -> dict[str, Any]:
    return {"anyOf": [{"required": [name], "properties": {name: {"type": "string", "minLength": 1}}} for name in names]}


def _photo(value: object, info: ValidationInfo) -> NamedBytes:
    if info.context == JSON_BODY:
        try:
            text = "".join(re.sub("^data:[^,]*,", "", value).split())  # type: ignore[call-overload]
            value = NamedBytes(base64.b64decode(text, validate=True))
        except (TypeError, ValueError):
            raise PydanticCustomError("base64", "expected a file's content in Base64") from None
    if not isinstance(value, NamedBytes):
        raise PydanticCustomError("file", "expected an uploaded file; no path or URL is opened")
    value.name = name = UploadName(value.name or info.field_name)
    name.field = str(info.field_name)
    return value


def _few_enough(photos: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
    if isinstance(photos, list) and len(photos) > limits.UPLOAD_FILES:
        raise RequestError(f"more than the limit of {limits.UPLOAD_FILES} files", Reason.TOO_LARGE, info.field_name)
    return validate(photos)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _choice(value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
    if info.context != JSON_BODY and isinstance(value, str) and "," in value:
        value = value.strip("[] ").split(",")
    try:
        return validate(value)
    except ValidationError:
        raise PydanticCustomError("face", "expected largest, center or a box of x1, y1, x2, y2") from None


def _metadata(value: Any, info: ValidationInfo) -> Any:
    value = value if info.context == JSON_BODY else parsed_json(value, info.field_name)
    with blaming(info.field_name):
        return clean_metadata(value)


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    """The library's own rule, applied here so that a refusal names the field."""

    def validate(text: str, info: ValidationInfo) -> str:
        with blaming(info.field_name):
            check(text)
        return text

    return AfterValidator(validate)


File = Annotated[NamedBytes, PlainValidator(_photo), WithJsonSchema(BASE64 | {"minLength": 1})]
Photo = Annotated[File, Field(description="A photo or a video")]
Files = Annotated[
    list[File], Field(min_length=1, json_schema_extra={"maxItems": limits.UPLOAD_FILES}), WrapValidator(_few_enough)
]
Frames = Annotated[
    Files,
    BeforeValidator(_as_list, File | Files),
    REPEATABLE,
    Field(description="A photo, a video, or several frames of one moment as a burst"),
]
MustBeLive = Annotated[bool, Field(description="The photo is from a camera: refuse a print or a screen")]
_TEXT = {"maxLength": limits.NAME_CHARACTERS, "pattern": f"^{_PRINTABLE}*$"}
Name = Annotated[str, _checked_by(clean_name), _described(**_TEXT, minLength=1)]
ExactId = Annotated[str, _checked_by(clean_id), _described(**_TEXT)]
Date = Annotated[str, _checked_by(moment), _described(pattern="^[0-9]{4}([0-9-].*)?$")]
Token = Annotated[str, Field(pattern="^([0-9a-f]+-[0-9a-f]+)?$")]
Whole = BeforeValidator(_whole)
Number = Annotated[int, Field(ge=1, le=_LARGEST_NUMBER), Whole]
Box = Annotated[list[Annotated[float, Field(ge=-1e9, le=1e9)]], Field(min_length=4, max_length=4)]
Choice = Annotated[
    Literal["largest", "center"] | Box | None,
    WrapValidator(_choice),
    _described(**{IN_A_FORM: {"pattern": rf"^(largest|center|\[?({_COORDINATE},){{3}}{_COORDINATE}\]?)?$"}}),
    Field(description="Which face to use: largest, center, or its box as x1,y1,x2,y2"),
]
Metadata = Annotated[
    Any,
    AfterValidator(_metadata),
    _described(**{IN_A_FORM: {"contentMediaType": "application/json"}}),
    Field(description="Any JSON to keep with the person, in place of theirs"),
]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="wrap")
    @classmethod
    def _as_sent(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Self:
        """Validate JSON strictly. FastAPI's conversions suit a form's text, but would take `true` for face 1."""
        if info.context:
            return validate(given)
        if unknown := [name for name in given if name not in cls.model_fields]:
            raise malformed(f"no such field; expected {', '.join(cls.model_fields) or 'none'}", unknown[0])
        if isinstance(given, JsonObject):
            return cls.model_validate(given, strict=True, context=JSON_BODY)
        return cls.model_validate(dict(cls._filled_in(given)), context=FORM)

    @classmethod
    def _filled_in(cls, form: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Leave out the inputs that a browser sent empty.

        An empty flag stays, so `dry_run=` fails and erases nothing.
        """
        for name, given in form.items():
            field, values = cls.model_fields[name], _as_list(given)
            if MAY_BE_EMPTY not in field.metadata and (field.default is None or REPEATABLE in field.metadata):
                values = [value for value in values if value != ""]
            if len(values) > 1 and REPEATABLE not in field.metadata:
                raise malformed("takes one value, but was given twice", name)
            if values:
                yield name, values if REPEATABLE in field.metadata else values[0]


class Paged(Fields):
    limit: Annotated[int, Field(ge=1, le=100_000), Whole] | None = None
    """List at most so many; all of them unless given"""
    offset: Annotated[int, Field(ge=0, le=_LARGEST_NUMBER), Whole] = 0
    """Skip so many"""


class MaybeWho(Fields):
    person: Name | None = None
    """The person's name"""
    id: ExactId | None = None
    """The person's exact ID, in place of their name or with it"""


class Who(MaybeWho):
    model_config = ConfigDict(json_schema_extra=_one_of("person", "id"))

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.person is None and not self.id:
            raise malformed("required, unless id is given", "person")
        return self


class Verify(MaybeWho):
    model_config = ConfigDict(json_schema_extra=_one_of("b", "person", "id"))

    a: Frames
    b: File | None = None
    """A second photo, in place of an enrolled person"""
    far: Annotated[float, _described(exclusiveMinimum=0, maximum=RATES[0])] | None = None
    """The false-accept rate; 0.001 unless given"""
    face: Choice = None
    face_b: Choice = None
    liveness: MustBeLive = False


class CheckLiveness(Fields):
    photo: Frames
    face: Choice = None


class Detect(Fields):
    photo: Photo


class Embed(Detect):
    face: Choice = None


class Identify(Fields):
    photo: Frames
    face: Choice = None
    far: float | None = None
    """The rate at which a stranger is named; 0.01 by default"""
    top: Annotated[int, Field(ge=0, le=MOST_CANDIDATES), Whole] = 0
    """Give each face so many ranked candidates, passing or not"""
    liveness: MustBeLive = False


class Enroll(Who):
    photos: Annotated[Files, REPEATABLE]
    """Photos or short clips of the person"""
    metadata: Metadata = None
    face: Choice = None
    allow_unlike: bool = False
    """Accept a face unlike the person's others"""
    allow_duplicate: bool = False
    """Accept a face that matches someone else"""
    force: bool = False
    """Both of those"""
    replace: bool = False
    """If any photo is accepted, remove the person's other enrolled faces"""
    liveness: MustBeLive = False


class Search(Paged):
    photo: File | None = None
    """A photo of whom to look for"""
    person: Annotated[Name | list[Name] | None, REPEATABLE] = None
    """One or several names"""
    id: Annotated[ExactId | list[ExactId] | None, REPEATABLE] = None
    """One or several exact IDs"""
    any: bool = False
    """A photo need show only one of the people"""
    after: Date | None = None
    """Taken from the start of this year, month or day: 2019, 2019-07 or 2019-07-04"""
    before: Date | None = None
    """Taken before the start of this year, month or day"""
    maybe: bool = False
    """Add near matches, after the others"""
    alone: bool = False
    """Only pictures with nobody else in them"""
    without: Annotated[Name | list[Name] | None, REPEATABLE] = None
    """Leave out the pictures that any of these people is in"""
    confirmed: bool = False
    """Only faces that have the name, and no guesses"""
    sort: Literal["similarity", "date"] = "similarity"
    """Best first, or oldest first"""
    face: Choice = None


class People(Paged):
    containing: str = ""
    """Part of a name, or a whole ID"""


class Faces(Who, Paged):
    pass


class Remove(MaybeWho):
    faces: Annotated[list[Number], Field(min_length=1), REPEATABLE]
    """The faces' numbers. If a person is given, they must all be theirs"""


class Rename(Who):
    new_name: Name


class Update(Who):
    new_id: Annotated[ExactId | None, MAY_BE_EMPTY] = None
    """An empty one takes their ID away"""
    metadata: Metadata = None


class Merge(Who):
    model_config = ConfigDict(json_schema_extra={"allOf": [_one_of("person", "id"), _one_of("into", "into_id")]})

    into: Name | None = None
    """The name of the person who remains"""
    into_id: ExactId | None = None
    """Their exact ID"""
    force: bool = False
    """Merge two who do not look alike"""

    @model_validator(mode="after")
    def _names_another(self) -> Self:
        if self.into is None and not self.into_id:
            raise malformed("required, unless into_id is given", "into")
        return self


class Forget(Who):
    dry_run: bool = False
    """Erase nothing, and give what would go"""
    shown: str | None = None
    """A dry run's `token`. The request is refused as `stale` if what would go has changed since"""


class ForgetEach(Fields):
    dry_run: bool = False
    """Erase nothing, and give what would go"""
    shown: Annotated[list[Token] | None, REPEATABLE, MAY_BE_EMPTY] = None
    """A dry run's tokens. Nobody else is erased, and nor is anyone who has been matched or changed since"""


class Expire(ForgetEach):
    unused_for: Annotated[int, Field(ge=1, le=limits.MOST_DAYS), Whole]
    """The whole days that have passed since a person's enrolment and their last match"""


class ApplyErasures(ForgetEach):
    uids: Annotated[list[Annotated[str, Field(pattern=f"^{UID}$")]], REPEATABLE]
    """Identifiers that `GET /erasures` gave"""


class Audit(MaybeWho, Paged):
    after: Date | None = None
    """From this time, or the start of this year, month or day. It is in UTC unless it names a zone"""
    before: Date | None = None
    """Until this time, or the start of this year, month or day"""


class NamedCollection(Fields):
    collection: Annotated[str, Field(pattern=f"^{NAME}$")]
    """Up to 63 lower-case letters, digits, hyphens and underscores"""


class OneKey(NamedCollection):
    name: Annotated[str, Field(pattern=f"^{NAME}$")]
    """The key's name, of the same form"""


class NewKey(NamedCollection):
    name: Annotated[str, Field(pattern=f"^{NAME}$")] = DEFAULT_KEY
    """The key's name, of the same form"""
    rights: Rights | None = None
    """What it may do. Unless given, what the key that it replaces could"""
