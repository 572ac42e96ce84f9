"""Decides how each object is stored."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from shaderc_tool.analysis.effects import effects_of, filtered_reads
from shaderc_tool.analysis.ownership import contested_fields
from shaderc_tool.compiler.options import Options
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.elements import FLOAT16, FLOAT32
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.stages import swap_groups
from shaderc_tool.passes.legalise.fences import shared_across_barriers
from shaderc_tool.passes.legalise.whole_cells import with_whole_cells
from shaderc_tool.passes.normalise.interpolation import sampler_wrap
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.plan.demands import object_demands
from shaderc_tool.plan.limit_check import violations
from shaderc_tool.plan.resource import Resource, Storage
from shaderc_tool.targets.registry import TARGETS


def sampler_wraps(resources: Mapping[n.Object, Resource]) -> dict[n.Object, str]:
    return {object_: each.wrap for object_, each in resources.items() if each.wrap}


def _wanted_wraps(module: n.Module) -> dict[n.Object, str]:
    """For each object that a sampler could filter, its mode. Of two, clamping serves more reads."""
    wanted: dict[n.Object, str] = {}
    for kernel in module.kernels:
        for read in filtered_reads(kernel):
            assert isinstance(read, n.Interpolate)
            is_written = read.object in effects_of(kernel).writes
            if not is_written and wanted.get(read.object) != "clamp":
                wanted[read.object] = sampler_wrap(read.wrap)
    for object_, group in swap_groups(module.stages).items():
        if object_ in wanted:  # the others' memory takes its place in turn
            wanted = dict.fromkeys(group, wanted[object_]) | wanted
    return wanted


def _call_depth(object_: n.Object) -> int:
    """How many calls lie between the main file and its declaration."""
    depth, span = 0, object_.span
    while span and (span := span.file.called_at):
        depth += 1
    return depth


class StorageChooser:
    def __init__(
        self, options: Options, profile: Profile, values: Values, inlined: Values, for_run: bool
    ) -> None:
        self.options = options
        self.target = TARGETS[options.target]
        self.profile = profile
        self.values = values
        self.inlined = inlined
        self.for_run = for_run
        self._total_bytes = 0
        self._lasting_bytes = 0  # without `temp` objects
        self._updated: set[Place] = set()  # both read and written by one kernel
        self._wraps: dict[n.Object, str] = {}

    def resources(self, module: n.Module, temps: Mapping[str, str]) -> dict[n.Object, Resource]:
        """`temps` is the tuner's storage for `temp` objects."""
        contested = {
            object_: cell
            for kernel in module.kernels
            for object_, cell in contested_fields(kernel, counts_reads=False).items()
        }
        buffers = {place for kernel in module.kernels for place in effects_of(kernel).atomics}
        buffers.update(contested)
        self._wraps = _wanted_wraps(module)
        for object_ in module.objects:
            size = evaluate(self._as(object_, "buffer").bytes, self.values, wrap=False) or 0
            self._total_bytes += size
            self._lasting_bytes += 0 if object_.role == "temp" else size
        if not all(self.target.updates_images(object_.element) for object_ in module.objects):
            for kernel in module.kernels:
                effects = effects_of(with_whole_cells(kernel, module.objects))
                self._updated |= (effects.reads & effects.writes) | shared_across_barriers(kernel)
        resources = {o: self._choose(o, temps.get(o.name), buffers) for o in module.objects}
        for group in dict.fromkeys(swap_groups(module.stages).values()):
            storage = self._of_swapped([resources[member] for member in group], buffers)
            names = tuple(member.name for member in group)
            resources |= {o: self._as(o, storage)._replace(swapped_with=names) for o in group}
        CompileError.raise_for(self._unsupported(resources.values()))
        CompileError.raise_for(
            Diagnostic(
                f"this writes a field of the texture '{object_.name}', in a cell that other"
                " invocations may write too, and a texture is only written a whole cell at a time",
                cell.span,
                f"make '{object_.name}' a buffer, or write the whole cell",
            )
            for object_, cell in contested.items()
            if resources[object_].storage == "texture"
        )
        return resources

    def _as(self, object_: n.Object, storage: Storage) -> Resource:
        size = tuple(formula(size, self.inlined) for size in object_.size)
        plain = Resource(object_, storage, object_.element, size)
        return self._with_sampling(plain) if storage == "texture" else plain

    def _with_sampling(self, texture: Resource) -> Resource:
        object_, element, wrap = texture.object, texture.element, self._wraps.get(texture.object)
        # No EGL image stands behind the arrays of a run.
        external = object_.is_external and self.target.has_external_textures and not self.for_run
        if external:
            wrap = wrap if wrap == "clamp" else None  # it has no other mode
        elif wrap and not self._can_filter(texture):
            wrap = None
        has_no_image = bool(object_.storage) and not self.target.holds(element, sampled=False)
        needs_sampler = bool(wrap) or object_.is_external or has_no_image
        sampled = object_.role == "in" and (self.options.samplers or needs_sampler)
        return texture._replace(sampled=sampled, wrap=wrap, external=external)

    def _can_filter(self, texture: Resource) -> bool:
        if len(texture.size) == 3 and self.profile.quirk("misfilters_arrays"):
            return False
        return texture.element.channel in self.target.filtered_channels(self.profile)

    def _choose(self, object_: n.Object, tuned: str | None, buffers: Collection[Place]) -> Resource:
        buffer, texture = self._as(object_, "buffer"), self._as(object_, "texture")
        if object_.element.record or self._cannot_be_had(texture):
            return buffer
        if object_.storage:
            return texture if object_.storage == "texture" else buffer
        if object_ in buffers or not self.target.holds(texture.element, sampled=texture.sampled):
            return buffer
        if self.options.storage in ("buffer", "texture"):
            return texture if self.options.storage == "texture" else buffer
        is_free = self.options.storage == "auto" or object_.role == "temp"
        wants_texture = tuned == "texture" if tuned else is_free and self._prefers_texture(texture)
        order = (texture, buffer) if wants_texture else (buffer, texture)
        # The caller of a run sees only arrays, so there an object that is too large for a buffer
        # may become a texture. An app that binds its own buffers would notice.
        return next(filter(self._fits, order), buffer) if is_free or self.for_run else buffer

    def _of_swapped(self, chosen: Sequence[Resource], buffers: Collection[Place]) -> Storage:
        """They need one storage: a texture if each would be one, or if one is declared so."""
        objects = [resource.object for resource in chosen]
        # What a callee swaps with its caller's object follows the caller's declaration.
        outermost = min(map(_call_depth, objects))
        deciding = [each for each in objects if _call_depth(each) == outermost]
        declared = next((each for each in deciding if each.storage == "texture"), None)
        if not declared:
            return "texture" if all(each.storage == "texture" for each in chosen) else "buffer"
        if any(self._cannot_be_had(self._as(each, "texture")) for each in objects):
            return "buffer"
        declared_buffers = [each for each in deciding if each.storage == "buffer"]
        if other := next((o for o in objects if o in declared_buffers or o in buffers), None):
            raise CompileError(
                f"'{declared.name}' is a texture, but is swapped with '{other.name}', which has to"
                " be a buffer",
                declared.span,
                f"make '{declared.name}' a buffer too",
            )
        return "texture"

    def _cannot_be_had(self, texture: Resource) -> bool:
        """Whether a buffer replaces even a declared texture, so that one file serves all APIs."""
        if texture.element.components == 3:
            return False  # no API has such a texture, so asking for one is an error
        if texture.object in self._updated and not self.target.updates_images(texture.element):
            return True
        return bool(self.target.lacks_texture and self.target.lacks_texture(texture, self.profile))

    def _prefers_texture(self, resource: Resource) -> bool:
        quirk = self.profile.quirk
        is_slow_to_filter = 0 < quirk("filters_slowly_from") <= resource.element.bytes
        if resource.wrap and not is_slow_to_filter:
            return True
        # Once the `temp` objects are textures, or fused away, the rest may be small enough.
        total = self._total_bytes if resource.object.role == "temp" else self._lasting_bytes
        if 0 < quirk("textures_from_bytes") <= total and self.target.slows_on_large_buffers:
            return True
        if resource.object.role == "in":
            return bool(quirk("textures_for_inputs"))
        is_half = resource.element.channel == FLOAT16
        return bool(quirk("textures_for_intermediates") or (is_half and quirk("textures_for_fp16")))

    def _fits(self, resource: Resource) -> bool:
        return not violations(object_demands(resource, self.profile), self.values)

    def _unsupported(self, resources: Collection[Resource]) -> Iterator[Diagnostic]:
        for object_, storage, element, _, sampled, *_ in resources:
            if storage == "texture" and not self.target.holds(element, sampled=sampled):
                declared = element._replace(channel=FLOAT32) if object_.is_halved else element
                halved = f" ({declared} under --half)" if object_.is_halved else ""
                message = f"{self.target.title} has no image format for {element}{halved}"
                wider = declared._replace(components=4)
                fix = f"make '{object_.name}' a buffer, or a texture of {wider}"
                yield Diagnostic(message, object_.span, fix)
