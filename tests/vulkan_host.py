"""Runs a manifest's SPIR-V on Vulkan, knowing nothing but the manifest."""

import json
import re

import numpy as np
import vulkan as vk

DESCRIPTORS = {
    "buffer": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    "image": vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
    "sampler": vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    "uniform": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
}
WRAPS = {
    "clamp": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "repeat": vk.VK_SAMPLER_ADDRESS_MODE_REPEAT,
}
COMPUTE, GENERAL, EVERYTHING = (
    vk.VK_SHADER_STAGE_COMPUTE_BIT,
    vk.VK_IMAGE_LAYOUT_GENERAL,
    vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
)


def image_format(name):
    channels, bits, kind = re.fullmatch(r"([a-z]+)(\d+)(\w*)", name).groups()
    suffix = {"f": "SFLOAT", "i": "SINT", "ui": "UINT", "": "UNORM"}[kind]
    return getattr(vk, f"VK_FORMAT_{''.join(c + bits for c in channels.upper())}_{suffix}")


def struct_bytes(value, type_, layout):
    """Of a struct, an array of them, or one of their fields."""
    if not layout:
        return np.array(value, "f4" if re.match("float|vec|mat", type_) else "i4").tobytes()
    if isinstance(value, list):
        return b"".join(struct_bytes(item, type_, layout) for item in value)
    return b"".join(
        struct_bytes(value[f["name"]], f["type"], f["layout"]) for f in layout["fields"]
    )


def packed(block, params):
    data = bytearray(block["bytes"])
    for member in block["members"]:
        param = params[member["name"]]
        if param.get("layout"):
            whole = struct_bytes(param["value"], param["type"], param["layout"])
            data[member["offset"] : member["offset"] + len(whole)] = whole
            continue
        dtype = (
            "f4"
            if re.match("float|vec|mat", param["type"])
            else "u4"
            if param["type"][0] == "u"
            else "i4"
        )
        columns = int(match[1]) if (match := re.match(r"mat(\d)", param["type"])) else 1
        items = np.array(param["value"], dtype).reshape(
            len(param["value"]) if member["array_stride"] else 1, columns, -1
        )
        for item, column in np.ndindex(items.shape[:2]):
            at = (
                member["offset"]
                + item * (member["array_stride"] or 0)
                + column * (member["matrix_stride"] or 0)
            )
            data[at : at + items[item, column].nbytes] = items[item, column].tobytes()
    return bytes(data)


class Host:
    def __init__(self):
        self.instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)
        physical = vk.vkEnumeratePhysicalDevices(self.instance)[0]
        self.memory_types = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])]
        self.device = vk.vkCreateDevice(
            physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None
        )
        pool = vk.vkCreateCommandPool(
            self.device, vk.VkCommandPoolCreateInfo(queueFamilyIndex=0), None
        )
        (self.commands,) = vk.vkAllocateCommandBuffers(
            self.device,
            vk.VkCommandBufferAllocateInfo(commandPool=pool, level=0, commandBufferCount=1),
        )
        vk.vkBeginCommandBuffer(self.commands, vk.VkCommandBufferBeginInfo())

    def memory(self, needs, flags):
        types = self.memory_types.memoryTypes
        index = next(
            i
            for i in range(32)
            if needs.memoryTypeBits >> i & 1 and types[i].propertyFlags & flags == flags
        )
        return vk.vkAllocateMemory(
            self.device,
            vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index),
            None,
        )

    def buffer(self, data):
        buffer = vk.vkCreateBuffer(
            self.device, vk.VkBufferCreateInfo(size=len(data), usage=0x133), None
        )
        memory = self.memory(
            vk.vkGetBufferMemoryRequirements(self.device, buffer), flags=6
        )  # visible, coherent
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, len(data), 0)
        mapped[:] = data
        return buffer, mapped, {"pBufferInfo": [vk.VkDescriptorBufferInfo(buffer, 0, len(data))]}

    def image(self, object_, staging):
        width, height, layers = [*object_["size"], 1, 1][:3]
        format_, extent = image_format(object_["texture_format"]), vk.VkExtent3D(width, height, 1)
        info = vk.VkImageCreateInfo(
            imageType=1,
            format=format_,
            extent=extent,
            mipLevels=1,
            arrayLayers=layers,
            samples=1,
            usage=0xF,
        )
        image = vk.vkCreateImage(self.device, info, None)
        vk.vkBindImageMemory(
            self.device,
            image,
            self.memory(vk.vkGetImageMemoryRequirements(self.device, image), 0),
            0,
        )
        whole = vk.VkImageSubresourceRange(1, 0, 1, 0, layers)
        view_type = (
            vk.VK_IMAGE_VIEW_TYPE_2D_ARRAY
            if len(object_["size"]) == 3
            else vk.VK_IMAGE_VIEW_TYPE_2D
        )
        view = vk.vkCreateImageView(
            self.device,
            vk.VkImageViewCreateInfo(
                image=image, viewType=view_type, format=format_, subresourceRange=whole
            ),
            None,
        )
        transition = vk.VkImageMemoryBarrier(
            dstAccessMask=0x18000, newLayout=GENERAL, image=image, subresourceRange=whole
        )
        vk.vkCmdPipelineBarrier(
            self.commands, EVERYTHING, EVERYTHING, 0, 0, None, 0, None, 1, [transition]
        )
        region = [
            vk.VkBufferImageCopy(
                imageSubresource=vk.VkImageSubresourceLayers(1, 0, 0, layers), imageExtent=extent
            )
        ]
        vk.vkCmdCopyBufferToImage(self.commands, staging, image, GENERAL, 1, region)
        filter_ = vk.VK_FILTER_LINEAR if object_["filter"] == "linear" else vk.VK_FILTER_NEAREST
        wrap = WRAPS[object_["wrap"] or "clamp"]
        modes = vk.VkSamplerCreateInfo(
            magFilter=filter_, minFilter=filter_, addressModeU=wrap, addressModeV=wrap
        )
        sampler = vk.vkCreateSampler(self.device, modes, None)
        return (
            lambda: vk.vkCmdCopyImageToBuffer(self.commands, image, GENERAL, staging, 1, region),
            {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, GENERAL)]},
        )

    def barrier(self):
        barrier = vk.VkMemoryBarrier(srcAccessMask=0x10000, dstAccessMask=0x18000)
        vk.vkCmdPipelineBarrier(
            self.commands, EVERYTHING, EVERYTHING, 0, 1, [barrier], 0, None, 0, None
        )

    def bind(self, code, bindings, pushed):
        """`bindings` maps each number to a kind and a descriptor."""
        rows = [
            vk.VkDescriptorSetLayoutBinding(n, DESCRIPTORS[kind], 1, COMPUTE)
            for n, (kind, _) in bindings.items()
        ]
        set_layout = vk.vkCreateDescriptorSetLayout(
            self.device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=rows), None
        )
        ranges = (
            {"pPushConstantRanges": [vk.VkPushConstantRange(COMPUTE, 0, len(pushed))]}
            if pushed
            else {}
        )
        layout = vk.vkCreatePipelineLayout(
            self.device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], **ranges), None
        )
        module = vk.vkCreateShaderModule(
            self.device, vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code), None
        )
        stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
        pipeline = vk.vkCreateComputePipelines(
            self.device, None, 1, [vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)], None
        )[0]
        sizes = [vk.VkDescriptorPoolSize(kind, 8) for kind in DESCRIPTORS.values()]
        pool = vk.vkCreateDescriptorPool(
            self.device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None
        )
        sets = vk.vkAllocateDescriptorSets(
            self.device,
            vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout]),
        )
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=sets[0],
                dstBinding=n,
                descriptorCount=1,
                descriptorType=DESCRIPTORS[kind],
                **info,
            )
            for n, (kind, info) in bindings.items()
        ]
        vk.vkUpdateDescriptorSets(self.device, len(writes), writes, 0, None)
        vk.vkCmdBindPipeline(self.commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
        vk.vkCmdBindDescriptorSets(
            self.commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, sets, 0, None
        )
        if pushed:
            vk.vkCmdPushConstants(
                self.commands, layout, COMPUTE, 0, len(pushed), vk.ffi.from_buffer(pushed)
            )

    def submit(self):
        vk.vkEndCommandBuffer(self.commands)
        queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[self.commands])], None)
        vk.vkQueueWaitIdle(queue)


COUNTERS = ["iteration", *(f"iteration_{depth}" for depth in range(2, 9))]


def computed(formula, manifest, counters):
    values = {param["name"]: param["value"] for param in manifest["params"]}
    functions = {"findMSB": lambda x: x.bit_length() - 1}
    return eval(formula.replace("/", "//"), functions, values | counters)


def dispatches(commands, manifest, places, counters):
    """Each with its counters, in order. `places` follows the swaps."""
    for command in commands:
        if "dispatch" in command:
            yield manifest["dispatches"][command["dispatch"]], counters
        elif "repeat" in command:
            for at in range(computed(command["count_formula"], manifest, counters)):
                inner = {**counters, command["counter"]: at}
                yield from dispatches(command["repeat"], manifest, places, inner)
        elif "swap" in command:
            first, second = command["swap"]
            places[first], places[second] = places[second], places[first]


def run(path, inputs):
    """The bytes of every object after one execution."""
    manifest, host = json.loads(path.read_text()), Host()
    params = {param["name"]: param for param in manifest["params"]}
    buffers, mapped, descriptors, readbacks = {}, {}, {}, []
    for object_ in manifest["objects"]:
        name, fill = (
            object_["name"],
            (object_["clear_word"] or object_["start_word"] or 0).to_bytes(4, "little"),
        )
        data = (
            inputs[name].tobytes().ljust(object_["bytes"])
            if name in inputs
            else fill * (object_["bytes"] // 4)
        )
        buffer, mapped[name], info = host.buffer(data)
        buffers[name] = buffer
        if object_["storage"] == "texture":
            readback, info = host.image(object_, buffer)
            readbacks.append(readback)
        descriptors[name] = object_["bind_as"], info
    host.barrier()
    places = {name: name for name in descriptors}
    for dispatch, counters in dispatches(manifest["commands"], manifest, places, {}):
        params |= {name: {"type": "int", "value": counters.get(name, 0)} for name in COUNTERS}
        bindings = {n: descriptors[places[name]] for name, n in dispatch["bindings"].items()}
        for name in dispatch["samplers"]:
            bindings[dispatch["bindings"][name]] = "sampler", descriptors[places[name]][1]
        pushed = b""
        for block in manifest["parameter_blocks"]:
            if block["kind"] == "uniform":
                bindings[block["binding"]] = "uniform", host.buffer(packed(block, params))[2]
            else:
                pushed = packed(block, params)
        if dispatch["barrier_before"]:
            host.barrier()
        host.bind((path.parent / dispatch["spirv"]).read_bytes(), bindings, pushed)
        if dispatch["indirect"]:
            vk.vkCmdDispatchIndirect(host.commands, buffers[dispatch["indirect"]], 0)
        else:
            groups = (computed(each, manifest, counters) for each in dispatch["groups_formula"])
            vk.vkCmdDispatch(host.commands, *groups)
    host.barrier()
    for readback in readbacks:
        readback()
    host.barrier()
    host.submit()
    # This host owns all memory, so it follows the names where `restore` would copy.
    return {name: bytes(mapped[place]) for name, place in places.items()}
