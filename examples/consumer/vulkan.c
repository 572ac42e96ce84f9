/* Runs enhance.tmpl on a Vulkan device of the app's own, in the app's command buffer.
   Usage: enhance WIDTH HEIGHT < rgba8 > rgba16f-then-16-counts */
#include <vulkan/vulkan.h>

#include "enhance.h"

static void require(int is_ok, const char *reason) {
  if (is_ok) return;
  fprintf(stderr, "enhance: %s\n", reason);
  exit(1);
}

static void open_instance(gpushade_vk_setup *setup, const gpushade_pipeline *pipeline) {
  setup->get_instance_proc_addr = vkGetInstanceProcAddr;
  setup->api_version = pipeline->requirements->api_version;
  const VkApplicationInfo app = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = setup->api_version};
  const VkInstanceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &app};
  require(!vkCreateInstance(&info, NULL, &setup->instance), "no Vulkan instance");
}

/* The first device that can run the pipeline, with the features and extensions that it needs. */
static void open_device(gpushade_vk_setup *setup, const gpushade_pipeline *pipeline) {
  gpushade_vk_support support = {.error = "no Vulkan device"};
  VkPhysicalDevice devices[16];
  uint32_t count = 16;
  int is_found = 0;
  if (vkEnumeratePhysicalDevices(setup->instance, &count, devices) < 0) count = 0;
  for (uint32_t i = 0; i < count && !is_found; ++i) {
    setup->physical_device = devices[i];
    is_found = !gpushade_vk_check_device(&support, pipeline, setup);
  }
  require(is_found, support.error);

  VkQueueFamilyProperties families[16];
  count = 16;
  vkGetPhysicalDeviceQueueFamilyProperties(setup->physical_device, &count, families);
  while (!(families[setup->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT)) {
    require(++setup->queue_family < count, "no queue for compute");
  }
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = setup->queue_family, .queueCount = 1, .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
      .pNext = support.chain, .pEnabledFeatures = &support.features,
      .enabledExtensionCount = support.extension_count,
      .ppEnabledExtensionNames = support.extensions};
  require(!vkCreateDevice(setup->physical_device, &info, NULL, &setup->device), "no device");
  vkGetDeviceQueue(setup->device, setup->queue_family, 0, &setup->queue);
}

/* An app would record its drawing into the same command buffer. */
static void submit_a_frame(gpushade_vk *vk, VkCommandPool pool, const void *params) {
  const VkCommandBufferAllocateInfo request = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool, .commandBufferCount = 1};
  const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  VkCommandBuffer commands;
  require(!vkAllocateCommandBuffers(vk->setup.device, &request, &commands) &&
          !vkBeginCommandBuffer(commands, &begin), "no command buffer");
  require(!gpushade_vk_record(vk, commands, params), vk->error);
  const VkSubmitInfo submission = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
      .commandBufferCount = 1, .pCommandBuffers = &commands};
  require(!vkEndCommandBuffer(commands) &&
          !vkQueueSubmit(vk->setup.queue, 1, &submission, VK_NULL_HANDLE), "cannot submit");
}

int main(int argc, char **argv) {
  const gpushade_pipeline *pipeline = enhance_pipeline();
  gpushade_vk_setup setup = {0};
  require(argc == 3, "give a width and a height");
  open_instance(&setup, pipeline);
  open_device(&setup, pipeline);
  const VkCommandPoolCreateInfo pool_info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = setup.queue_family};
  VkCommandPool pool;
  require(!vkCreateCommandPool(setup.device, &pool_info, NULL, &pool), "no command pool");

  enhance_params params = enhance_defaults();
  params.W = atoi(argv[1]);
  params.H = atoi(argv[2]);

  gpushade_vk vk;
  require(!gpushade_vk_create(&vk, pipeline, &params, &setup), vk.error);
  size_t in_bytes = gpushade_bytes(pipeline, &params, enhance_OBJECT_src);
  size_t out_bytes = gpushade_bytes(pipeline, &params, enhance_OBJECT_dst);
  void *in = malloc(in_bytes), *out = malloc(out_bytes);
  uint32_t levels[16];
  require(in && out && fread(in, in_bytes, 1, stdin) == 1, "cannot read the picture");
  require(!gpushade_vk_upload(&vk, enhance_OBJECT_src, in), vk.error);

  /* Two frames are in flight, each with its own parameters. */
  submit_a_frame(&vk, pool, &params);
  params.tint[3] = 0.25f; /* column 1, row 0: some green goes to red */
  submit_a_frame(&vk, pool, &params);
  require(!gpushade_vk_download(&vk, enhance_OBJECT_dst, out) &&
          !gpushade_vk_download(&vk, enhance_OBJECT_levels, levels), vk.error);
  fwrite(out, out_bytes, 1, stdout);
  fwrite(levels, sizeof levels, 1, stdout);

  gpushade_vk_destroy(&vk);
  vkDestroyCommandPool(setup.device, pool, NULL);
  vkDestroyDevice(setup.device, NULL);
  vkDestroyInstance(setup.instance, NULL);
  free(in);
  free(out);
  return 0;
}
