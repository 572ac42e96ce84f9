"""A live device: what users of the Python API hold."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from shaderc_tool.compiler.compilation import Compilation, predefined_macros
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.validation import compile_binaries, validate
from shaderc_tool.data import host
from shaderc_tool.data.format import Format, HostArray, element_for
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike, find_profile
from shaderc_tool.diagnostics.errors import DataError, DeviceError
from shaderc_tool.front.program import Program, expect_program
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.plan.plan import Plan
from shaderc_tool.runtime import discovery
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.driver import Driver
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.runtime.queue import Queue
from shaderc_tool.runtime.stream import Stream
from shaderc_tool.targets.glsl import glslang

Arrays = Mapping[str, Any]
_CACHED_PROGRAMS = 32


class Device:
    def __init__(self, name: str, driver: Driver, like: Profile | None = None) -> None:
        self.name = name
        self.driver = driver
        self._like = like
        self.profile = self._profile_for(driver.targets[0])
        self.stream = Stream(driver, self.profile.quirk("flush_every"))
        self._queue = Queue(self.stream)
        self._recent: dict[object, Prepared] = {}
        self._is_open = True

    def _profile_for(self, target: str) -> Profile:
        if self._like:
            return self.driver.profile.imitating(self._like, target)
        return self.driver.profile

    def as_itself(self) -> Device:
        """The same device and queue, imitating none: for kernels that are not the user's."""
        itself = copy(self)
        itself._like, itself.profile, itself._recent = None, self.driver.profile, {}
        return itself

    def queue(self) -> Queue:
        """The device's one queue."""
        return self._queue

    def array(self, data: Any) -> DeviceArray:
        """A buffer with the data; 64-bit numbers become 32-bit."""
        array = host.as_array("the array", data)
        format_ = Format("buffer", element_for(array.dtype), array.shape[::-1])
        if not 0 < format_.bytes <= (limit := self.profile.limit("max_storage_block_bytes")):
            raise DataError(f"a buffer here has 1 to {limit} bytes, not {format_.bytes}")
        return DeviceArray(self.stream, format_, host.converted("the array", array, format_))

    def options(self, **keywords: Any) -> Options:
        keywords["target"] = keywords.get("target") or self.driver.targets[0]
        options = Options.from_keywords(**keywords)
        if options.target not in self.driver.targets:
            message = f"{self.name} does not run the target '{options.target}'"
            raise DeviceError(message, fix=f"use --target {' or '.join(self.driver.targets)}")
        return options

    def module(self, program: Program, options: Options) -> n.Module:
        expect_program(program)
        return program.module(
            predefined_macros(options.target, self._profile_for(options.target)),
            None,
            options.front,
        )

    def compilation(
        self, program: Program, inputs: Arrays | None, params: Arrays, options: Options
    ) -> Compilation:
        """With the objects' sizes taken from the inputs, and baked in."""
        module = self.module(program, options)
        shapes = {
            name: data.shape if isinstance(data, DeviceArray) else host.as_array(name, data).shape
            for name, data in host.by_name(inputs).items()
        }
        sizing = symbols(*(size for object_ in module.objects for size in object_.size))
        self.driver.activate()
        return Compilation(
            program,
            options.inlining([symbol.name for symbol in sizing]),
            self._profile_for(options.target),
            {**host.sizes_from_shapes(module, shapes), **params},
            self.driver,
        )

    def prepare(
        self,
        program: Program,
        inputs: Arrays | None = None,
        params: Arrays | None = None,
        *,
        schedule: Schedule | None = None,
        **options: Any,
    ) -> Prepared:
        """Compiles once, for many dispatches. Of `inputs`, only the shapes are used."""
        chosen = self.options(**options)
        return self.build(self.compilation(program, inputs, params or {}, chosen), schedule)

    def checked_plan(self, compilation: Compilation, schedule: Schedule | None = None) -> Plan:
        """Where glslang is missing, the driver alone checks the shaders."""
        if compilation.options.check and self._like:
            # The user's kernels must fit the imitated device, and the checks only the real one.
            fitted = compilation.with_options(check=False).plan(schedule)
            schedule = (schedule or Schedule())._replace(tuned=fitted.tuned)
            compilation = self._with_real_limits(compilation)
        plan = compilation.plan(schedule)
        if compilation.options.validate and glslang.find():
            validate(plan)
        else:
            compile_binaries(plan)
        return plan

    def _with_real_limits(self, compilation: Compilation) -> Compilation:
        profile = compilation.profile._replace(limits=self.driver.profile.limits)
        return Compilation(
            compilation.program, compilation.options, profile, compilation.given, self.driver
        )

    def build(self, compilation: Compilation, schedule: Schedule | None = None) -> Prepared:
        return Prepared(self.stream, self.checked_plan(compilation, schedule))

    def run(
        self,
        program: Program,
        inputs: Arrays | None = None,
        params: Arrays | None = None,
        **options: Any,
    ) -> dict[str, HostArray]:
        """Runs once, and gives the `out` and `inout` objects. Recent shaders are kept."""
        inputs = host.by_name(inputs)
        compilation = self.compilation(program, inputs, params or {}, self.options(**options))
        for name in inputs:
            host.find_object(compilation.module.objects, name, host.INPUT_ROLES)
        key, uniforms = compilation.identity()
        prepared = self._recent.pop(key) if key in self._recent else self.build(compilation)
        self._recent[key] = prepared
        if len(self._recent) > _CACHED_PROGRAMS:
            self._recent.pop(next(iter(self._recent))).release()
        try:
            return prepared.run(inputs, uniforms)
        finally:
            prepared.release_arrays()
            self.stream.collect()

    def close(self) -> None:
        """Frees everything on the device."""
        if self._is_open:
            self.driver.close()
            self._is_open = False
            self._recent.clear()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Device {self.name}: {self.driver.profile.renderer}>"


def open_device(selector: str = "auto", *, like: DeviceLike = None) -> Device:
    """With `like`, programs are compiled within another device's limits and with its quirks."""
    imitated = None if like is None else find_profile(like, query_profile)
    return Device(*discovery.open_driver(selector), imitated)


def query_profile(selector: str) -> Profile:
    with open_device(selector) as device:
        return device.profile


def list_devices() -> dict[str, Profile]:
    """Every live device that opens, by the name that selects it."""
    failures: list[DeviceError] = []
    found = {}
    for name, driver in discovery.each_driver("auto", failures):
        found[name] = driver.profile
        driver.close()
    if not found:
        DeviceError.raise_for(diagnostic for error in failures for diagnostic in error.diagnostics)
    return found
