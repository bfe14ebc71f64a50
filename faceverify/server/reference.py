"""The OpenAPI schema as a plain page. FastAPI's own pages load scripts from the internet."""

from html import escape
from typing import Any


def reference_page(schema: dict[str, Any]) -> str:
    def fields(body: dict[str, Any]) -> str:
        shape: dict[str, Any] = next((content["schema"] for content in body.get("content", {}).values()), {})
        named = shape.get("items", shape).get("$ref", "").rpartition("/")[2]
        described = schema["components"]["schemas"].get(named, {})
        items = (
            f"<li><code>{name}</code>{'' if name in described.get('required', ()) else ' (optional)'} "
            f"{escape(field.get('description', ''))}</li>"
            for name, field in described.get("properties", {}).items()
        )
        return f"<ul>{''.join(items) or '<li>nothing more</li>'}</ul>"

    sections = (
        f"<h2>{method.upper()} {path}</h2><p>{escape(operation['description'])}</p>"
        f"Takes, as a form:{fields(operation.get('requestBody', {}))}"
        f"Gives:{fields(operation['responses'].get('200', {}))}"
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>faceverify API</title>'
        '<body style="font:16px system-ui;max-width:46em;margin:2em auto"><h1>faceverify API</h1>'
        f'<p>The full OpenAPI schema is at <a href="openapi.json">openapi.json</a>.</p>{"".join(sections)}'
    )
