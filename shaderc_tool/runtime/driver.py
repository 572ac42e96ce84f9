"""What the runtime needs of a graphics or compute API. Nothing above it asks which one it has."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, DeviceError
from shaderc_tool.ir.constants import Value, flatten
from shaderc_tool.ir.types import Numeric, base_of, dimensions
from shaderc_tool.plan.parameters import BlockMember, Parameter
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.recording import Recording
from shaderc_tool.targets.messages import diagnose

T = TypeVar("T")
Call = Callable[[], object]
_PARAMETER_DTYPES = {"bool": "i4", "int": "i4", "uint": "u4", "float": "f4", "double": "f8"}


def built(shader: Shader, build: Callable[[str], T], refusal: type[Exception]) -> T:
    """If the driver refuses it, builds it again with a line for each token, to place the error."""
    try:
        return build(shader.source)
    except refusal as error:
        log, trace = str(error), shader.trace()
        try:
            build(trace.source)
        except refusal as traced_error:
            log = str(traced_error)
        CompileError.raise_for(diagnose(log, shader.span, trace, "the driver"))
        raise


def parameter_data(param: Parameter, value: Value) -> HostArray:
    return np.array(flatten(value), _PARAMETER_DTYPES[base_of(param.symbol.type) or ""])


def laid_out(member: BlockMember, value: Value) -> HostArray:
    """Its bytes, with the gaps between an array's elements and a matrix's columns."""
    data = parameter_data(member.param, value).view(np.uint8)
    if not (stride := member.matrix_stride or member.array_stride):
        return data
    element, _ = dimensions(member.param.symbol.type)
    assert isinstance(element, Numeric)
    vectors = data.reshape(-1, element.rows * (8 if element.base == "double" else 4))
    return np.pad(vectors, [(0, 0), (0, stride - vectors.shape[1])]).reshape(-1)


def refuse_forked_process(opener: int) -> None:
    """A forked child inherits a driver's state but not its threads, and would hang."""
    if os.getpid() != opener:
        fix = 'start processes with multiprocessing.get_context("spawn")'
        raise DeviceError("a driver cannot be used in a process forked after its use", fix=fix)


def lost_device(action: str, sign: str) -> DeviceError:
    return DeviceError(
        f"the device was lost, with all its arrays, so it could not {action}: {sign}",
        fix="open it again; a kernel may have run too long, or out of bounds, as --check shows",
    )


class Memory(Protocol):
    """A buffer or a texture. The arrays that it is given are contiguous and of its size."""

    def write(self, data: HostArray) -> None: ...
    def read_into(self, data: HostArray) -> None: ...
    def fill(self, word: int) -> None: ...
    def copy_from(self, source: Any, size: int) -> None: ...  # one of its kind; so many bytes
    def release(self) -> None: ...


class Executable(Protocol):
    """A shader that the driver has compiled."""

    def set(self, param: Parameter, value: Value) -> None: ...
    def release(self) -> None: ...


class Driver(Protocol):
    profile: Profile
    targets: tuple[str, ...]  # those that it runs, the default first

    def activate(self) -> None:
        """Called before every group of other calls."""

    def allocate(self, format_: Format, data: HostArray | None) -> Memory: ...
    def build(self, shader: Shader) -> Executable: ...
    def group_limit(self, shader: Shader) -> int | None: ...

    def barrier_call(self, waiting: Collection[Access]) -> Call:
        """The call after which these kinds of access wait for all earlier shaders."""

    def calls(self, recording: Recording, after_dispatch: Call | None) -> Sequence[Call]:
        """The calls that issue a recording once, and raise if that fails.

        They are made many times, so all that can be worked out is worked out here.
        """

    def flush(self) -> None: ...
    def finish(self) -> None: ...

    def seconds(self, work: Call) -> float:
        """The device's time for the commands that `work` issues."""

    def close(self) -> None: ...
