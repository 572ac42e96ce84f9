/* Uses engine.tmpl, as k.h, as an engine would. The argument names the scenario to play. */
#include "any_api.h"
#include "vk_memory.h"

enum { W = 4, H = 2, FRAMES = 3 };
static const int32_t src[W] = {1, 2, 3, 4};
static k_params params;
static VkCommandPool pool;
static VkCommandBuffer commands[FRAMES];
static VkFence fences[FRAMES];

static void begin(int frame) {
  GPUSHADE_VK_INFO(VkCommandBufferBeginInfo, info, COMMAND_BUFFER_BEGIN_INFO);
  CHECK(!vkBeginCommandBuffer(commands[frame], &info));
}

static void send(int frame) {
  GPUSHADE_VK_INFO(VkSubmitInfo, info, SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &commands[frame];
  CHECK(!vkResetFences(setup.device, 1, &fences[frame]) && !vkQueueSubmit(setup.queue, 1, &info, fences[frame]));
}

static void await(int frame) { CHECK(!vkWaitForFences(setup.device, 1, &fences[frame], VK_TRUE, UINT64_MAX)); }

static void record(int frame, int32_t gain) {
  params.gain = gain;
  params.offsets[sizeof params.offsets / sizeof params.offsets[0] - 1] = 10 * gain;
  params.turn[2] = (float)(100 * gain);
  CALL(record, commands[frame], &params);
}

static void record_alone(int frame, int32_t gain) {
  begin(frame);
  record(frame, gain);
  CHECK(!vkEndCommandBuffer(commands[frame]));
}

static int is_result(const void *dst, int32_t gain) {
  int32_t due[W];
  for (int i = 0; i < W; ++i) due[i] = 1000 + (src[i] + 110) * gain;
  return !memcmp(dst, due, sizeof due);
}

static void use_part(int object, apps_own own, int part) {
  CALL(use, object, gpushade_vk_buffer(own.memory.buffer, 256 * (VkDeviceSize)part, sizeof src));
}

static const void *part_of(apps_own own, int part) { return (const char *)own.mapped + 256 * part; }

static void frames_recorded_ahead_keep_their_parameters_and_buffers(void) {
  const apps_own ring = own_buffer(256 * FRAMES);
  int32_t total, rounds[2];
  submissions = allocations = 0;
  for (int frame = 0; frame < FRAMES; ++frame) {
    use_part(k_OBJECT_dst, ring, frame);
    record_alone(frame, frame + 2);
  }
  CHECK(!submissions && !allocations);
  for (int replay = 0; replay < 2; ++replay) {
    for (int frame = 0; frame < FRAMES; ++frame) send(frame);
    for (int frame = 0; frame < FRAMES; ++frame) await(frame);
  }
  for (int frame = 0; frame < FRAMES; ++frame) CHECK(is_result(part_of(ring, frame), frame + 2));
  CHECK(!((const int32_t *)part_of(ring, 1))[W] && !((const int32_t *)part_of(ring, 1))[-1]);
  CALL(download, k_OBJECT_total, &total);
  CALL(download, k_OBJECT_rounds, rounds);
  CHECK(total == 2 * (2 + 3 + 4) && rounds[0] == 402 && rounds[1] == 412);
  delete_own(ring);
}

static void twice_in_one_command_buffer(void) {
  int32_t dst[W];
  begin(0);
  record(0, 2);
  const gpushade_vk_memory first = gpushade_vk_memory_of(&vk, k_OBJECT_src), second = gpushade_vk_memory_of(&vk, k_OBJECT_dst);
  CALL(use, k_OBJECT_src, second);
  CALL(use, k_OBJECT_dst, first);
  record(0, 3);
  CALL(record_step, commands[0], &params, k_DISPATCH_scale, 0);
  CHECK(!vkEndCommandBuffer(commands[0]));
  send(0);
  CALL(download, k_OBJECT_dst, dst);
  CHECK(dst[3] == 1000 + 2 * (1000 + 114 * 2 + 110) * 3);
}

static void a_steady_loop_makes_nothing(void) {
  const apps_own ring = own_buffer(256 * FRAMES);
  for (int now = 0; now < 30; ++now) {
    const int frame = now % FRAMES;
    await(frame);
    CHECK(now < FRAMES || is_result(part_of(ring, frame), now - FRAMES));
    if (now == FRAMES) costly_calls = 0;
    gpushade_vk_next_frame(&vk, FRAMES);
    use_part(k_OBJECT_dst, ring, frame);
    record_alone(frame, now);
    send(frame);
  }
  CHECK(!costly_calls && !vkQueueWaitIdle(setup.queue));
  delete_own(ring);
}

static void an_app_that_never_ends_a_frame_is_told(void) {
  const apps_own own = own_buffer(256);
  int recordings = 0;
  begin(0);
  do use_part(k_OBJECT_dst, own, 0);
  while (TRY(record_step, commands[0], &params, k_DISPATCH_scale, 0) && ++recordings < 2000);
  CHECK(recordings == GPUSHADE_VK_MOST_SETS && SAYS("call gpushade_vk_next_frame"));
  CHECK(!vkResetCommandBuffer(commands[0], 0));
  gpushade_vk_next_frame(&vk, 1);
  CALL(run, &params);
  delete_own(own);
}

static void buffers_that_come_and_go(void) {
  for (int32_t i = 0; i < 5; ++i) {
    const apps_own own = own_buffer(sizeof src);
    if (i == 1) costly_calls = 0;
    CALL(use, k_OBJECT_dst, own.memory);
    params.gain = i;
    CALL(run, &params);
    CHECK(((const int32_t *)own.mapped)[1] == 1000 + 2 * i);
    delete_own(own);
  }
  CHECK(!costly_calls);
}

static void check_images(VkImageLayout input_layout) {
  const apps_own input = own_image(VK_FORMAT_R8G8B8A8_UNORM, W, H, VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, input_layout);
  apps_own output = own_image(VK_FORMAT_R8G8B8A8_UNORM, W, H, VK_IMAGE_USAGE_STORAGE_BIT, VK_IMAGE_LAYOUT_UNDEFINED);
  uint8_t pixels[4 * W * H], found[4 * W * H];
  for (size_t i = 0; i < sizeof pixels; ++i) pixels[i] = (uint8_t)(3 * i);
  output.memory.after = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
  CALL(use, k_OBJECT_photo, input.memory);
  CALL(use, k_OBJECT_picture, output.memory);
  CALL(upload, k_OBJECT_photo, pixels);
  for (int uses = 1; uses <= 2; ++uses) {
    CALL(use, k_OBJECT_mask, uses == 2 ? input.memory : gpushade_vk_no_memory());
    record_alone(0, 1);
    send(0);
    CALL(download, k_OBJECT_picture, found);
    for (size_t i = 0; i < sizeof pixels; ++i) CHECK(found[i] == uses * pixels[i]);
  }
  CHECK(!TRY(upload, k_OBJECT_picture, pixels) && SAYS("needs a layout `before`"));
  delete_own(input);
  delete_own(output);
}

static void the_apps_images_keep_their_layouts(void) {
  check_images(VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
  check_images(VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
  check_images(VK_IMAGE_LAYOUT_GENERAL);
}

static void check_refused(int object, gpushade_vk_memory memory, const char *reason) {
  int32_t data[64] = {0};
  CALL(use, object, memory);
  /* The command buffer has not begun, so the layers would object to any command. */
  CHECK(!TRY(record, commands[0], &params) && SAYS(reason));
  CHECK(!TRY(upload, object, data) && SAYS(reason));
  CHECK(!TRY(download, object, data) && SAYS(reason));
  CALL(use, object, gpushade_vk_no_memory());
  CALL(run, &params);
}

static void memory_that_does_not_fit(void) {
  const apps_own buffer = own_buffer(512), image = own_image(VK_FORMAT_R8G8B8A8_UNORM, W, H, VK_IMAGE_USAGE_STORAGE_BIT, VK_IMAGE_LAYOUT_GENERAL);
  gpushade_vk_memory other = image.memory;
  check_refused(k_OBJECT_dst, gpushade_vk_buffer(buffer.memory.buffer, 0, 12), "'dst' needs 16 bytes, and its buffer has 12");
  check_refused(k_OBJECT_dst, gpushade_vk_buffer(buffer.memory.buffer, 2, 16), "the offset of 'dst' is 2, and must be a multiple of");
  check_refused(k_OBJECT_dst, image.memory, "'dst' needs a buffer");
  check_refused(k_OBJECT_picture, buffer.memory, "'picture' needs an image");
  other.before = VK_IMAGE_LAYOUT_UNDEFINED;
  check_refused(k_OBJECT_photo, other, "'photo' is an input, and would lose its contents");
  other.after = VK_IMAGE_LAYOUT_UNDEFINED;
  check_refused(k_OBJECT_picture, other, "needs a layout `after`");
  other.size[1] = 3;
  check_refused(k_OBJECT_picture, other, "needs the size 4x2x1, and its image has 4x3x1");
  other.format = VK_FORMAT_B8G8R8A8_UNORM;
  check_refused(k_OBJECT_picture, other, "'picture' needs the format rgba8");
  CHECK(!TRY(use, k_OBJECTS, buffer.memory) && SAYS("no object"));
  CHECK(!TRY(record_step, commands[0], &params, -1, 0) && SAYS("no dispatch"));
  params.W = 5;
  CHECK(!TRY(record, commands[0], &params) && SAYS("Resize the pipeline first"));
  delete_own(buffer);
  delete_own(image);
}

static void a_resize_or_a_destroy_waits_for_frames_in_flight(void) {
  int32_t total;
  record_alone(0, 2);
  submissions = 0;
  CALL(resize, &params);
  CHECK(!submissions);
  send(0);
  params.H = 9;
  allocations = 0;
  CALL(resize, &params);
  CHECK(allocations == 1); /* for all three images */
  CALL(download, k_OBJECT_total, &total);
  CHECK(total == 2);
  record_alone(1, 3);
  send(1);
}

static void transfers_larger_than_the_staging_buffer(void) {
  enum { WIDTH = 2051, HEIGHT = 2047, ROW = 4 * WIDTH, STRIDE = ROW + 3 };
  static uint8_t given[STRIDE * HEIGHT], found[ROW * HEIGHT];
  for (size_t i = 0; i < sizeof given; ++i) given[i] = (uint8_t)(i % 251);
  params.W = WIDTH;
  params.H = HEIGHT;
  CALL(resize, &params);
  CALL(upload_strided, k_OBJECT_photo, given, STRIDE);
  CALL(download, k_OBJECT_photo, found);
  for (int y = 0; y < HEIGHT; ++y) CHECK(!memcmp(found + ROW * y, given + STRIDE * y, ROW));
}

static void check_unfit(const gpushade_pipeline *pipeline, const char *reason) {
  CHECK(!MAKE(pipeline, &params, NULL) && SAYS(reason) && !device_objects() && !host_blocks);
  CHECK(!TRY(run, &params) && SAYS(reason));
}

static void a_device_that_falls_short(void) {
  static const gpushade_feature sparse = {"sparseResidency16Samples", 0, 51};
  static const char *const extension = "VK_NONE_such";
  VkPhysicalDeviceLimits limits = vk.limits;
  gpushade_pipeline pipeline = *k_pipeline();
  gpushade_requirements required = *pipeline.requirements;
  pipeline.requirements = &required;
  DESTROY();
  other_limits = &limits;
  limits.maxComputeWorkGroupInvocations = 1;
  check_unfit(&pipeline, "is over the device's maxComputeWorkGroupInvocations");
  limits.maxComputeWorkGroupInvocations = 1024;
  limits.maxImageDimension2D = 3;
  check_unfit(&pipeline, "'photo' is over the device's maxImageDimension2D");
  required.shared_bytes = 1 << 20;
  check_unfit(&pipeline, "maxComputeSharedMemorySize");
  required.features = &sparse;
  required.feature_count = 1;
  check_unfit(&pipeline, "the device lacks the feature sparseResidency16Samples");
  required.extensions = &extension;
  required.extension_count = 1;
  check_unfit(&pipeline, "the device lacks the extension VK_NONE_such");
  required.api_version = VK_API_VERSION_1_1;
  check_unfit(&pipeline, "needs Vulkan 1.1: create the instance with that apiVersion");
  required.api_version = VK_MAKE_API_VERSION(0, 1, 99, 0);
  check_unfit(&pipeline, "the device lacks Vulkan 1.99");
  pipeline.requirements = NULL;
  check_unfit(&pipeline, "compile it with --target vulkan");
  setup.queue_family = 7;
  check_unfit(k_pipeline(), "the queue family 7");
}

static void the_apps_pipeline_cache_is_used(void) {
  GPUSHADE_VK_INFO(VkPipelineCacheCreateInfo, info, PIPELINE_CACHE_CREATE_INFO);
  DESTROY();
  CHECK(!vkCreatePipelineCache(setup.device, &info, NULL, &setup.pipeline_cache));
  CHECK(MAKE(k_pipeline(), &params, NULL) && last_cache == setup.pipeline_cache);
  vkDestroyPipelineCache(setup.device, setup.pipeline_cache, NULL);
}

static void running_out_of_memory_at_any_call(void) {
  int32_t dst[W];
  int call = 0;
  for (int ok = 0; !ok;) {
    DESTROY();
    CHECK(!device_objects() && !host_blocks);
    calls_until_failure = ++call;
    ok = MAKE(k_pipeline(), &params, NULL) && TRY(upload, k_OBJECT_src, src) && TRY(run, &params) && TRY(download, k_OBJECT_dst, dst);
    CHECK(ok == (calls_until_failure > 0) && (ok || SAYS("out of memory")));
  }
  CHECK(call > 30 && dst[3] == 1004);
}

static int play(int argc, char **argv) {
  SCENARIO(frames_recorded_ahead_keep_their_parameters_and_buffers);
  SCENARIO(twice_in_one_command_buffer);
  SCENARIO(a_steady_loop_makes_nothing);
  SCENARIO(an_app_that_never_ends_a_frame_is_told);
  SCENARIO(buffers_that_come_and_go);
  SCENARIO(the_apps_images_keep_their_layouts);
  SCENARIO(memory_that_does_not_fit);
  SCENARIO(a_resize_or_a_destroy_waits_for_frames_in_flight);
  SCENARIO(transfers_larger_than_the_staging_buffer);
  SCENARIO(a_device_that_falls_short);
  SCENARIO(the_apps_pipeline_cache_is_used);
  SCENARIO(running_out_of_memory_at_any_call);
  return 2;
}

int main(int argc, char **argv) {
  GPUSHADE_VK_INFO(VkCommandPoolCreateInfo, pool_info, COMMAND_POOL_CREATE_INFO);
  GPUSHADE_VK_INFO(VkCommandBufferAllocateInfo, request, COMMAND_BUFFER_ALLOCATE_INFO);
  GPUSHADE_VK_INFO(VkFenceCreateInfo, fence, FENCE_CREATE_INFO);
  params = k_defaults();
  CREATE(&params);
  CALL(upload, k_OBJECT_src, src);
  pool_info.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  CHECK(!vkCreateCommandPool(setup.device, &pool_info, NULL, &pool));
  request.commandPool = pool;
  request.commandBufferCount = FRAMES;
  CHECK(!vkAllocateCommandBuffers(setup.device, &request, commands));
  fence.flags = VK_FENCE_CREATE_SIGNALED_BIT;
  for (int i = 0; i < FRAMES; ++i) CHECK(!vkCreateFence(setup.device, &fence, NULL, &fences[i]));

  const int status = play(argc, argv);
  DESTROY();
  CHECK(!device_objects() && !host_blocks);
  for (int i = 0; i < FRAMES; ++i) vkDestroyFence(setup.device, fences[i], NULL);
  vkDestroyCommandPool(setup.device, pool, NULL);
  vkDestroyDevice(setup.device, NULL); /* the layers report whatever is left */
  return status;
}
