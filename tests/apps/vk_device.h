/* Vulkan's functions as the header gets them: counted, able to fail, and with memory that is not coherent. */
#include <vulkan/vulkan.h>

#include "checks.h"
#define LAST_ERROR vk.error

static int living_objects, submissions, allocations, refuses_shaders;
static VkPhysicalDeviceLimits *other_limits; /* for the device to claim */
static inline int device_objects(void) { return living_objects; }

/* Descriptor pools come and go with recordings, so they do not count. The layers report one that leaks. */
#define WATCH(Kind, Info, Handle, create, destroy, weight) \
  static VKAPI_ATTR VkResult VKAPI_CALL make##Kind(VkDevice device, const Info *info, const VkAllocationCallbacks *allocator, Handle *made) { \
    ++costly_calls; \
    if (must_fail()) return memset(made, 0xAB, sizeof *made), VK_ERROR_OUT_OF_DEVICE_MEMORY; \
    living_objects += weight; \
    return create(device, info, allocator, made); \
  } \
  static VKAPI_ATTR void VKAPI_CALL drop##Kind(VkDevice device, Handle handle, const VkAllocationCallbacks *allocator) { \
    living_objects -= weight; \
    destroy(device, handle, allocator); \
  }
#define KINDS(each) \
  each(Buffer, 1) each(Image, 1) each(ImageView, 1) each(Sampler, 1) each(Fence, 1) each(CommandPool, 1) each(ShaderModule, 1) \
  each(PipelineLayout, 1) each(PipelineCache, 1) each(DescriptorSetLayout, 1) each(DescriptorPool, 0)
#define WATCH_KIND(Kind, weight) WATCH(Kind, Vk##Kind##CreateInfo, Vk##Kind, vkCreate##Kind, vkDestroy##Kind, weight)
#define COUNTED_ALLOCATION(...) (++allocations, vkAllocateMemory(__VA_ARGS__))
KINDS(WATCH_KIND)
WATCH(Memory, VkMemoryAllocateInfo, VkDeviceMemory, COUNTED_ALLOCATION, vkFreeMemory, 1)

static size_t loaded_cache_bytes;
static VKAPI_ATTR VkResult VKAPI_CALL load_cache(VkDevice device, const VkPipelineCacheCreateInfo *info, const VkAllocationCallbacks *allocator, VkPipelineCache *made) {
  loaded_cache_bytes = info->initialDataSize;
  return makePipelineCache(device, info, allocator, made);
}

static VkPipelineCache last_cache;
static VKAPI_ATTR VkResult VKAPI_CALL compile(VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator, VkPipeline *made) {
  ++compilations;
  last_cache = cache;
  return must_fail() || refuses_shaders ? VK_ERROR_OUT_OF_HOST_MEMORY : vkCreateComputePipelines(device, cache, count, infos, allocator, made);
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
  ++submissions;
  return must_fail() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : vkQueueSubmit(queue, count, infos, fence);
}

static VKAPI_ATTR VkResult VKAPI_CALL wait_impatiently(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout) {
  static unsigned waits;
  return waits++ % 2 ? vkWaitForFences(device, count, fences, all, timeout) : VK_TIMEOUT;
}

/* The header sees a copy of the mapped memory, which only flushes and invalidations keep right. */
static unsigned char host_cache[16 << 20];
static void *mapped_memory;
static VKAPI_ATTR VkResult VKAPI_CALL map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize bytes, VkMemoryMapFlags flags, void **data) {
  *data = host_cache;
  return vkMapMemory(device, memory, offset, bytes, flags, &mapped_memory);
}
static VKAPI_ATTR VkResult VKAPI_CALL flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
  memcpy(mapped_memory, host_cache, (size_t)range->size);
  return vkFlushMappedMemoryRanges(device, count, range);
}
static VKAPI_ATTR VkResult VKAPI_CALL invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
  memcpy(host_cache, mapped_memory, (size_t)range->size);
  return vkInvalidateMappedMemoryRanges(device, count, range);
}

static VKAPI_ATTR void VKAPI_CALL properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *found) {
  vkGetPhysicalDeviceProperties(device, found);
  if (other_limits) found->limits = *other_limits;
}

#define REPLACE(wanted, function) if (!strcmp(name, wanted)) return (PFN_vkVoidFunction)function;
#define REPLACE_KIND(Kind, weight) REPLACE("vkCreate" #Kind, make##Kind) REPLACE("vkDestroy" #Kind, drop##Kind)
static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice device, const char *name) {
  REPLACE("vkCreatePipelineCache", load_cache)
  KINDS(REPLACE_KIND)
  REPLACE("vkAllocateMemory", makeMemory)
  REPLACE("vkFreeMemory", dropMemory)
  REPLACE("vkCreateComputePipelines", compile)
  REPLACE("vkQueueSubmit", submit)
  REPLACE("vkWaitForFences", wait_impatiently)
  REPLACE("vkMapMemory", map)
  REPLACE("vkFlushMappedMemoryRanges", flush)
  REPLACE("vkInvalidateMappedMemoryRanges", invalidate)
  return vkGetDeviceProcAddr(device, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance, const char *name) {
  REPLACE("vkGetDeviceProcAddr", device_function)
  REPLACE("vkGetPhysicalDeviceProperties", properties)
  return vkGetInstanceProcAddr(instance, name);
}
