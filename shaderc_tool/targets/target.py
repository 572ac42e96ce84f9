"""A target as a table: what it can do, and how its host uses it.

Each target fills one in, in its own folder, and `registry.py` lists them. Other code reads the
table, and never asks which target it has.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from shaderc_tool.devices import filtering
from shaderc_tool.devices.limits import API_OF_TARGET
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import Channel, Element
from shaderc_tool.passes.context import Pass
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.demands import Interface, binding_demands
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.plan.resource import Access, Binding, Resource
from shaderc_tool.plan.shader import Shader

if TYPE_CHECKING:
    from shaderc_tool.plan.plan import Plan
    from shaderc_tool.targets.unit import Unit


class Binary(NamedTuple):
    """A compiled form of each shader, which is what an app loads."""

    name: str  # the manifest's key for its file
    suffix: str
    compile: Callable[[Shader], bytes]


class HostCode(NamedTuple):
    """The C functions in a header that run a pipeline."""

    template: str
    api_title: str
    condition: str  # the directive that finds out whether the API's own header was included
    has_helper_shaders: bool = False  # it clears objects and downloads textures with shaders
    refuses_doubles: bool = False  # a header with such a parameter holds data only


class Target(NamedTuple):
    name: str
    title: str

    # What a kernel file sees.
    macros: dict[str, str]
    extension_macros: Callable[[Collection[str]], list[str]]  # from the device's extensions

    # Code generation.
    legalisations: frozenset[Pass]  # the optional ones that it needs; the pipeline orders them
    write: Callable[[Unit], Shader]

    # Parameters. Without `parameter_blocks`, each is passed by itself.
    parameter_demands: Callable[[n.Kernel, Profile, Interface], Iterable[Demand]]
    parameter_blocks: Callable[[Sequence[Parameter]], tuple[Block, ...]] | None = None

    features: frozenset[str] = frozenset()  # those that all its devices have, by Vulkan's names
    drivers_unroll: bool = False  # on a desktop, they do best with an author's loops as written
    dispatches_indirectly: bool = True  # it can take the counts of groups from a buffer

    # Bindings.
    slot_word: str = "binding"
    slots_per_access: bool = False  # buffers, images and samplers each count from 0
    has_texture_table: bool = False  # buffers count by themselves, and all textures together
    descriptor_set: int | None = None
    total_has_samplers: bool = False  # they count toward `max_blocks_and_images`
    separate_samplers: bool = False  # a filtered texture's sampler takes the slot after it

    # Textures.
    has_all_formats: bool = False  # else images have four components, or one of 32 bits
    has_twin_images: bool = False  # most formats are read and written through two variables
    has_external_textures: bool = False
    filtered_channels: Callable[[Profile], Collection[Channel]] = filtering.in_opengl
    samples_unwritten_textures: bool = False  # a shader has as images only those that it writes
    # Whether one kernel may both read and write an image of this element.
    updates_images: Callable[[Element], bool] = lambda _: True
    # Whether this device cannot have a texture, so that even a declared one becomes a buffer.
    lacks_texture: Callable[[Resource, Profile], bool] | None = None
    slows_on_large_buffers: bool = True  # the quirk `textures_from_bytes` applies

    # If its drivers may heed `mediump`: a target of the same API whose drivers do not.
    ignoring_precision: str | None = None

    # What to say of a device that is known not to have the API.
    missing_on: Callable[[Profile], Diagnostic | None] = lambda _: None

    # The extensions that a shader needs of the app's context.
    required_extensions: Callable[[Unit], Iterable[str]] = lambda _: ()
    # The manifest's `requires`, if there is more to it than the title and those extensions.
    requirements: Callable[[Iterable[Shader]], dict[str, Any]] | None = None
    # The limits that an app must ask for, under an API that otherwise holds it to defaults.
    raised_limits: Callable[[Plan], dict[str, int]] | None = None
    dispatch_fields: Callable[[Shader], dict[str, Any]] = lambda _: {}  # its own, in the manifest

    # Files.
    version_line: str = ""  # of the GLSL that is printed for it
    suffix: str = ".comp"
    binary: Binary | None = None
    host_code: HostCode | None = None

    @property
    def api(self) -> str:
        """The API that runs it, as profiles and `--device` name it."""
        return API_OF_TARGET[self.name]

    @property
    def is_glsl(self) -> bool:
        return self.suffix == ".comp"

    def required_by(self, shaders: Iterable[Shader]) -> dict[str, Any]:
        if self.requirements:
            return self.requirements(shaders)
        extensions = {name for shader in shaders for name in shader.extensions}
        return {"api": self.title, "features": [], "extensions": sorted(extensions)}

    def holds(self, element: Element, *, sampled: bool) -> bool:
        """Whether its textures have a format for the element."""
        is_common = element.components == 4 or element.is_one_word
        return element.components != 3 and (is_common or sampled or self.has_all_formats)

    def reads_and_writes(self, element: Element) -> bool:
        """Whether one image variable may do both."""
        return not self.has_twin_images or element.is_one_word

    def blocks_for(self, params: Sequence[Parameter]) -> tuple[Block, ...]:
        return self.parameter_blocks(params) if self.parameter_blocks else ()

    def numbered(self, bindings: Iterable[Binding], blocks: Iterable[Block]) -> tuple[Binding, ...]:
        """One shader's bindings with their slots, which follow those of the file's blocks."""
        first = sum(block.binding is not None for block in blocks)
        if self.has_texture_table:
            return _in_two_tables(list(bindings), first)
        taken: Counter[Access | None] = Counter()
        result = []
        for binding in bindings:
            series = binding.resource.access if self.slots_per_access else None
            result.append(binding._replace(slot=first + taken[series]))
            taken[series] += 2 if self.separate_samplers and binding.resource.wrap else 1
        return tuple(result)

    def interface_demands(
        self, kernel: n.Kernel, profile: Profile, interface: Interface
    ) -> Iterator[Demand]:
        yield from binding_demands(
            kernel, profile, interface.objects, total_has_samplers=self.total_has_samplers
        )
        yield from self.parameter_demands(kernel, profile, interface)

    def shader_demands(
        self,
        kernel: n.Kernel,
        profile: Profile,
        bindings: Sequence[Binding],
        uniforms: Sequence[Parameter],
        blocks: Sequence[Block],
    ) -> Iterator[Demand]:
        """What a shader's objects and parameters ask of the device. `blocks` are the file's."""
        if profile.real:
            # The loop budget's flag is there for the real device, so it counts only against that.
            yield from self.shader_demands(kernel, profile.real, bindings, uniforms, blocks)
            bindings = [binding for binding in bindings if binding.resource.object is not FLAG]
        variables = Counter(binding.resource.access for binding in bindings)
        for resource, _, reads, writes in bindings:
            is_updated_image = resource.access is Access.IMAGE and reads and writes
            if is_updated_image and not self.reads_and_writes(resource.element):
                variables[Access.IMAGE] += 1
            if resource.external:  # each of its planes, up to three, may take a unit
                variables[Access.SAMPLER] += 2
        used = {param.symbol for param in uniforms}
        used_blocks = [b for b in blocks if any(m.param.symbol in used for m in b.members)]
        interface = Interface(variables, [param.symbol.type for param in uniforms], used_blocks)
        yield from self.interface_demands(kernel, profile, interface)


def _in_two_tables(bindings: Sequence[Binding], first_buffer: int) -> tuple[Binding, ...]:
    """A sampler has its texture's slot. There are few samplers, so those textures come first."""
    buffers, sampled, images = (
        [binding for binding in bindings if binding.resource.access is access]
        for access in (Access.BUFFER, Access.SAMPLER, Access.IMAGE)
    )
    numbered = *enumerate(buffers, first_buffer), *enumerate(sampled + images)
    slots = {binding.resource.object: slot for slot, binding in numbered}
    return tuple(binding._replace(slot=slots[binding.resource.object]) for binding in bindings)
