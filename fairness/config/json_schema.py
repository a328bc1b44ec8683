"""The config's JSON Schema, for editors. `python -m fairness.config.json_schema configs/schema.json` rewrites it."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from fairness.config.schema import Config


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    """Return the text of configs/schema.json."""
    schema = Config.model_json_schema(schema_generator=_ForEditors)
    _allow_numbers_as_text(schema)
    return (
        json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "Evenhand config"}, indent=2)
        + "\n"
    )


def _allow_numbers_as_text(node: Any) -> None:
    """The loader takes `missing: [-999]` and `label: 2024` as text, so an editor must not flag them."""
    if isinstance(node, dict) and node.get("type") == "string" and "enum" not in node:
        node["type"] = ["string", "number"]
    if isinstance(node, dict):
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _allow_numbers_as_text(child)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(schema_text(), encoding="utf-8", newline="\n")
