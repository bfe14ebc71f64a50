"""The OpenAPI schema as a plain page. FastAPI's own pages load scripts from the internet."""

from html import escape

from faceverify.server.schema import Schema


def reference_page(schema: Schema) -> str:
    def listed(shape: Schema) -> str:
        shape = shape.get("items", shape)
        shape = schema["components"]["schemas"].get(shape.get("$ref", "").rpartition("/")[2], shape)
        items = (
            f"<li><code>{name}</code>{'' if name in shape.get('required', ()) else ' (optional)'} "
            f"{escape(field.get('description', ''))}</li>"
            for name, field in shape.get("properties", {}).items()
        )
        return f"<ul>{''.join(items) or '<li>no fields</li>'}</ul>"

    def content(body: Schema) -> str:
        return listed(body.get("content", {}).get("application/json", {}).get("schema", {}))

    def takes(operation: Schema) -> str:
        if "requestBody" in operation:
            return f"Takes, as a form or as JSON:{content(operation['requestBody'])}"
        given = {parameter["name"]: parameter for parameter in operation.get("parameters", ())}
        required = [name for name in given if given[name]["required"]]
        return f"Takes, in the address:{listed({'properties': given, 'required': required})}"

    sections = (
        f"<h2>{method.upper()} {path}</h2><p>{escape(operation['description'])}</p>"
        f"{takes(operation)}Gives:{content(operation['responses'].get('200', {}))}"
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>faceverify API</title>'
        '<body style="font:16px system-ui;max-width:46em;margin:2em auto"><h1>faceverify API</h1>'
        f'<p>The full OpenAPI schema is at <a href="openapi.json">openapi.json</a>.</p>{"".join(sections)}'
    )
