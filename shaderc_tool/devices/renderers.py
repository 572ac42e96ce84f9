"""Reads vendor, family, model and generation from a renderer string."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple


class Identity(NamedTuple):
    vendor: str = "unknown"
    family: str | None = None
    model: str | None = None
    generation: str | None = None


# Vendor, family, pattern; the pattern's group, if it matches, is the model. The first row wins.
# Rows are searched for anywhere in the string, which looks through ANGLE, zink, virgl, D3D12 and
# emulators. So software comes first, as it may name its host, and bare vendor names last.
# Headers match these in C too, so keep to the syntax that templates/c/patterns.h.j2 lists.
PATTERNS = (
    ("software", "llvmpipe", r"llvmpipe|lavapipe"),
    ("software", "SwiftShader", r"swiftshader"),
    ("software", "PoCL", r"\bpocl\b|portable computing language|^(?:pthread|cpu|basic)-"),
    ("software", None, r"softpipe|software|basic render|pixelflinger|gdi generic|\bswr\b"),
    ("qualcomm", "Adreno", r"adreno\W*(?:(X\d+(?:-\d+)?|\d{3,4}L?))?"),
    ("qualcomm", "Adreno", r"\bFD(\d{3})\b"),
    ("arm", "Mali", r"\b(?:mali|immortalis)(?![a-z]{2})\W*([GT]\d+(?:AE)?|\d{3})?"),
    (
        "imagination",
        "PowerVR",
        r"powervr(?:\W+(?:rogue|\w+-series))?(?: (SGX ?\d+|[A-Z]{1,4}-?\d[\d-]*))?",
    ),
    ("samsung", "Xclipse", r"xclipse\W*(\d+)?"),
    ("huawei", "Maleoon", r"maleoon\W*(\d+\w?)?"),
    ("broadcom", "VideoCore", r"\bV3D\b(?: (\d+\.\d+))?"),
    ("broadcom", "VideoCore", r"videocore(?: ([IVX]+)\b)?|\bVC4\b"),
    ("vivante", "GC", r"\b(GC\d{3,4}[A-Z]*)\b"),
    ("nvidia", "Tegra", r"tegra(?: ([KX]\d|\d|Xavier|Orin|Thor)\b)?"),
    ("nvidia", "GeForce", r"geforce(?: ((?:[GR]T[XS]? |MX ?)?\d+M?X?(?: Ti)?(?: SUPER)?))?"),
    ("nvidia", "Titan", r"\btitan (RTX|V|Xp?|Z)\b"),
    ("nvidia", "Quadro", r"(?:quadro(?: RTX)?|\bRTX)(?: ((?:PRO )?[A-Z]{0,2}\d+))?"),
    ("nvidia", "Tesla", r"(?:nvidia|tesla) (G?[ABHKLMPTV]\d{1,3}S?)\b|^([ABHV]\d00)-"),
    ("nvidia", "nouveau", r"\b(NV[0-9A-F]{2,3})\b"),
    ("amd", "Radeon", r"radeon(?:si)?(?: ((?:(?:RX|HD|R\d|Pro|WX) )*W?\d{3,4}[A-Z]?(?: XTX?)?))?"),
    ("amd", "Radeon", r"\b(gfx\d{3,4}[a-f]?)\b|\bRADV\b|LLVM [\d.]+, DRM \d"),
    ("intel", "Arc", r"\barc\b(?: (?:Pro )?([AB]\d{2,3}M?))?"),
    ("intel", "Iris", r"\biris\b(?:(?: Plus| Pro| Graphics)* (Xe|P?\d{3,4}))?"),
    ("intel", "HD Graphics", r"\bU?HD Graphics(?: (P?\d{3,4}))?"),
    ("apple", "Apple GPU", r"apple ([AM]\d+[XZ]?(?: Pro| Max| Ultra)?)"),
    ("qualcomm", None, r"qualcomm|turnip"),
    ("imagination", None, r"imagination"),
    ("vivante", None, r"vivante|etnaviv"),
    ("broadcom", None, r"broadcom"),
    ("nvidia", None, r"nvidia|nouveau|\btesla\b"),
    ("amd", None, r"\bAMD\b|\bATI\b|firepro|advanced micro devices"),
    ("intel", None, r"\bintel\b|\bi9[16]5\b"),
    ("apple", None, r"\bapple\b"),
)

# Family, pattern on the model, generation. `\1` is the pattern's group.
_GENERATIONS = (
    ("Adreno", r"(X\d+).*", r"\1"),
    ("Adreno", r"(\d+)\d\dL?", r"\1xx"),
    ("Mali", r"\d+", "Utgard"),
    ("Mali", r"T\d+", "Midgard"),
    ("Mali", r"G(31|5[12]|7[126])", "Bifrost"),
    ("Mali", r"G(57|68|7[78]|\d1\d)(AE)?", "Valhall"),
    ("Mali", r"G(\d2\d|1)(AE)?", "5th Gen"),
    ("PowerVR", r"SGX.*", "SGX"),
    ("PowerVR", r"G[A-Z]?\d+", "Rogue"),
    ("PowerVR", r"([A-F])X.*", r"\1-Series"),
    ("GeForce", r"[GR]TX? (\d+)\d\d\D*", r"\1 series"),
    ("Tesla", r"G?([A-Z])\d+S?", r"\1 series"),
    ("Radeon", r"(?:RX|HD) (\d)\d{3}\D*", r"\g<1>000 series"),
    ("Radeon", r"RX (\d)\d\d\D*", r"\g<1>00 series"),
    ("Arc", r"([AB]).*", r"\1-Series"),
    ("Iris", r"XE", "Xe"),
    ("HD Graphics", r"P?[56]\d\d", "Gen9"),
    ("Apple GPU", r"([AM]\d+).*", r"\1"),
    ("VideoCore", r"(\d+)\.\d+", r"V3D \1"),
)


def identify(renderer: str) -> Identity:
    if not renderer:
        return Identity()  # spares a plain compile the compiling of the patterns
    text = " ".join(re.sub(r"\((?:tm|r)\)|[™®]", " ", renderer, flags=re.IGNORECASE).split())
    for vendor, family, pattern in PATTERNS:
        if matches := list(re.finditer(pattern, text, re.IGNORECASE)):
            # A wrapper may name the family twice, and the model only once.
            model = next((g.upper() for match in matches for g in match.groups() if g), None)
            return Identity(vendor, family, model, _generation(family, model or ""))
    return Identity()


def respelled(identity: Identity) -> Identity:
    """With a known vendor and family as the tables spell them, however they were typed."""
    vendors = {_letters(vendor): vendor for vendor, _, _ in PATTERNS}
    families = {_letters(family): family for _, family, _ in PATTERNS if family}
    return identity._replace(
        vendor=vendors.get(_letters(identity.vendor), identity.vendor),
        family=families.get(_letters(identity.family), identity.family),
    )


def _letters(name: str | None) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", name or "")).casefold()


def _generation(family: str | None, model: str) -> str | None:
    for row_family, pattern, generation in _GENERATIONS:
        if row_family == family and (match := re.fullmatch(pattern, model)):
            return match.expand(generation)
    return None
