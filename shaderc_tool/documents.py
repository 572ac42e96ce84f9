"""Reads and writes the versioned JSON files that users keep."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from shaderc_tool.diagnostics.errors import Error

_FLAT_LIST = re.compile(r"\[\n[\s\d,.eE+-]*\]")


def _number(text: str) -> float:
    """JSON has one kind of number, so 8.0 is as whole as 8."""
    return int(number) if (number := float(text)).is_integer() else number


def read_document(path: Path, kind: str, version: int, error_class: type[Error]) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes(), parse_float=_number)
    except OSError as error:
        message = f"cannot read the {kind} '{path}': {error.strerror}"
        raise error_class(message, fix="check the file's path") from None
    except (ValueError, RecursionError) as error:
        message = f"the {kind} '{path}' is not JSON: {error}"
        raise error_class(message, fix="correct it, or make it again") from None
    found = document.get("format") if isinstance(document, dict) else None
    if type(found) is not int:
        message = f"'{path}' is not a {kind}: it has no \"format\" number"
        if found is not None:
            message += f", such as {version}, but {json.dumps(found):.40}"
        raise error_class(message, fix="correct it, or make it again")
    if found != version:
        message = f"the {kind} '{path}' has format {found}, and this gpushade reads {version}"
        raise error_class(message, fix="upgrade gpushade")
    return dict(document)


def to_text(document: object) -> str:
    """Indented for diffs, but with each list of numbers on one line."""
    text = json.dumps(document, indent=2, allow_nan=False)
    return _FLAT_LIST.sub(lambda match: json.dumps(json.loads(match.group())), text) + "\n"
