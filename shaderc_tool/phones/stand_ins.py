"""The GPUs that Mesa can pretend to have, and which of them stands in for a phone's."""

from __future__ import annotations

import re
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import UsageError


class Family(NamedTuple):
    name: str  # as a device's identity has it
    driver: str  # as Mesa's libraries have it
    id_variable: str  # tells drm-shim, which plays the kernel's part, what GPU to report
    environment: dict[str, str]


ADRENO = Family(
    "Adreno",
    "freedreno",
    "FD_GPU_ID",
    # It reports only for shader-db, and Gallium's own thread would drop the report.
    {"FD_MESA_DEBUG": "shaderdb", "GALLIUM_THREAD": "0"},
)
MALI = Family(
    "Mali",
    "panfrost",
    "PAN_GPU_ID",
    # Its Vulkan driver opens the older GPUs only on request.
    {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"},
)


class StandIn(NamedTuple):
    family: Family
    model: str
    gpu_id: str
    full_occupancy: int  # the most that Mesa reports as an Adreno's waves or a Mali's threads
    stands_for: str  # a pattern of models
    has_vulkan: bool = True

    @property
    def name(self) -> str:
        return f"Mali-{self.model}" if self.family is MALI else f"Adreno {self.model}"

    @property
    def compiler(self) -> str:
        return f"Mesa's compiler for the {self.name}"


# The first match wins. The ids are those of Mesa's freedreno_noop.c and pan_model.c. An Adreno goes
# with one of its generation in freedreno_devices.py, and a Mali with one of its architecture.
STAND_INS = (
    StandIn(ADRENO, "618", "618", 16, r"6[0-2]\dL?"),
    StandIn(ADRENO, "630", "630", 16, r"63\d|640|675|68\d"),
    StandIn(ADRENO, "660", "660", 16, r"6\d\dL?"),
    StandIn(ADRENO, "702", "702", 16, r"70\d"),
    StandIn(ADRENO, "730", "730", 16, r"7[12]\d|730"),
    StandIn(ADRENO, "740", "740", 16, r"7[34]\d|X1(-\d+)?"),
    StandIn(ADRENO, "750", "750", 16, r"7\d\d"),
    StandIn(ADRENO, "810", "810", 16, r"8[01]\d"),
    StandIn(ADRENO, "830", "830", 16, r"8\d\d|X2(-\d+)?"),
    # The first Bifrosts run as many threads whatever their registers.
    StandIn(MALI, "G71", "6000", 1, "G71"),
    StandIn(MALI, "G72", "6221", 1, "G72"),
    StandIn(MALI, "G31", "7093", 2, "G31"),
    StandIn(MALI, "G51", "7000", 2, "G51"),
    StandIn(MALI, "G52", "7212", 2, "G52"),
    StandIn(MALI, "G76", "7201", 2, "G76"),
    StandIn(MALI, "G57", "9091", 2, r"G(57|68|7[78])(AE)?", has_vulkan=False),
    StandIn(MALI, "G310", "ac04", 2, "G310"),
    StandIn(MALI, "G610", "a867", 2, r"G(57|68|7[78]|\d1\d)(AE)?"),
    StandIn(MALI, "G720", "c800:4", 2, r"G\d20(AE)?"),
    StandIn(MALI, "G725", "d800:4", 2, r"G\d25|G1"),
)


def stand_in_for(profile: Profile, *, needs_vulkan: bool = False) -> StandIn:
    for stand_in in STAND_INS:
        if needs_vulkan and not stand_in.has_vulkan:
            continue
        is_of_family = stand_in.family.name == profile.identity.family
        if is_of_family and re.fullmatch(stand_in.stands_for, profile.model or ""):
            return stand_in
    raise UsageError(
        f"there is no compiler for the device '{profile.renderer}'",
        fix="name an Adreno 6xx to 8xx, such as 'Adreno 750', or a Mali-G, such as Mali-G76",
    )
