"""What FastAPI's OpenAPI schema cannot know: the token, and that each JSON body may be sent as a form."""

import copy
from typing import Any

from faceverify.server.fields import BASE64, IN_A_FORM

Schema = dict[str, Any]

_TOKEN = {"type": "http", "scheme": "bearer", "description": "The server's secret, or a collection's key"}


def completed(schema: Schema, has_secret: bool) -> Schema:
    shapes = schema["components"]["schemas"]
    schema["components"]["securitySchemes"] = {"bearer": _TOKEN}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"bearer": []}, *([{}] if path == "/health" or not has_secret else [])]
            if content := operation.get("requestBody", {}).get("content"):
                shape = shapes[content["application/json"]["schema"]["$ref"].rpartition("/")[2]]
                content["multipart/form-data"] = {"schema": _as_form(copy.deepcopy(shape))}
    for shape in shapes.values():
        # The library's docstrings end in examples for Python, and a reply has even those fields that have defaults.
        shape["description"] = shape.get("description", "").partition(">>>")[0].strip()
        if "properties" in shape and shape.get("additionalProperties", True):
            shape["required"] = list(shape["properties"])
    return schema


def _as_form(shape: Schema) -> Schema:
    """A form has files in place of Base64, text in place of structures, and no null."""
    for field in shape["properties"].values():
        if as_text := field.pop(IN_A_FORM, None):
            field["anyOf"] = [{"type": "string"} | as_text]
        if kinds := [kind for kind in field.pop("anyOf", ()) if kind.get("type") != "null"]:
            field.update(kinds[-1])  # Of one value or several, a form's repeated field covers both.
        if BASE64.items() <= (file := field.get("items", field)).items():
            del file["contentEncoding"]
            file["format"] = "binary"
    return shape
