/* Buffers and images of an app's own. All of lavapipe's memory can be mapped. */
typedef struct { gpushade_vk_memory memory; VkDeviceMemory block; void *mapped; } apps_own;

static inline VkDeviceMemory new_block(VkMemoryRequirements needs) {
  GPUSHADE_VK_INFO(VkMemoryAllocateInfo, request, MEMORY_ALLOCATE_INFO);
  VkDeviceMemory block;
  request.allocationSize = needs.size;
  CHECK(!vkAllocateMemory(setup.device, &request, NULL, &block));
  return block;
}

static inline apps_own own_buffer(VkDeviceSize bytes) {
  GPUSHADE_VK_INFO(VkBufferCreateInfo, buffer, BUFFER_CREATE_INFO);
  GPUSHADE_VK_ZEROS(apps_own, made);
  VkMemoryRequirements needs;
  buffer.size = made.memory.bytes = bytes;
  buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  CHECK(!vkCreateBuffer(setup.device, &buffer, NULL, &made.memory.buffer));
  vkGetBufferMemoryRequirements(setup.device, made.memory.buffer, &needs);
  CHECK(!vkBindBufferMemory(setup.device, made.memory.buffer, made.block = new_block(needs), 0));
  CHECK(!vkMapMemory(setup.device, made.block, 0, VK_WHOLE_SIZE, 0, &made.mapped));
  memset(made.mapped, 0, (size_t)bytes);
  return made;
}

/* A view of the second level and the second layer of an image, which is in `layout`. */
static inline apps_own own_image(VkFormat format, uint32_t width, uint32_t height, VkImageUsageFlags usage, VkImageLayout layout) {
  const VkExtent3D extent = {2 * width, 2 * height, 1};
  GPUSHADE_VK_INFO(VkImageCreateInfo, image, IMAGE_CREATE_INFO);
  GPUSHADE_VK_INFO(VkImageViewCreateInfo, view, IMAGE_VIEW_CREATE_INFO);
  GPUSHADE_VK_ZEROS(apps_own, made);
  VkMemoryRequirements needs;
  image.imageType = VK_IMAGE_TYPE_2D;
  image.format = view.format = format;
  image.extent = extent;
  image.mipLevels = image.arrayLayers = 2;
  image.samples = VK_SAMPLE_COUNT_1_BIT;
  image.usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  CHECK(!vkCreateImage(setup.device, &image, NULL, &view.image));
  vkGetImageMemoryRequirements(setup.device, view.image, &needs);
  CHECK(!vkBindImageMemory(setup.device, view.image, made.block = new_block(needs), 0));
  made.memory = gpushade_vk_image(view.image, VK_NULL_HANDLE, format, width, height, 1, layout);
  made.memory.level = made.memory.first_layer = 1;
  view.viewType = VK_IMAGE_VIEW_TYPE_2D;
  view.subresourceRange = gpushade_vk_range(&made.memory);
  CHECK(!vkCreateImageView(setup.device, &view, NULL, &made.memory.view));
  CHECK(!gpushade_vk_begin_commands(&vk));
  gpushade_vk_change_layout(&vk, vk.commands, &made.memory, VK_IMAGE_LAYOUT_UNDEFINED, layout);
  CHECK(!gpushade_vk_finish_commands(&vk, "preparing", "an image"));
  return made;
}

static inline void delete_own(apps_own own) {
  vkDestroyBuffer(setup.device, own.memory.buffer, NULL);
  vkDestroyImageView(setup.device, own.memory.view, NULL);
  vkDestroyImage(setup.device, own.memory.image, NULL);
  vkFreeMemory(setup.device, own.block, NULL);
}
