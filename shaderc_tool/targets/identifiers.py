"""A file's name as a part of the names that an app links."""

from __future__ import annotations

import hashlib
import re


def identifier(name: str) -> str:
    """A name that has to be changed gets a hash, so that `a-b` and `a_b` can be used together."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name) and name != "gpushade":
        return name
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", name))
    digest = hashlib.sha256(name.encode("utf-8", "surrogateescape")).hexdigest()[:4]
    return "_".join(filter(None, ["" if stem[:1].isalpha() else "k", stem, digest]))
