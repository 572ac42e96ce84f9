/* A device with only what a pipeline requires. Any message from the validation layers ends the app. */
static gpushade_vk_setup setup;

static VKAPI_ATTR VkBool32 VKAPI_CALL complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT kinds, const VkDebugUtilsMessengerCallbackDataEXT *data, void *user) {
  (void)severity, (void)kinds, (void)user;
  fprintf(stderr, "%s\n", data->pMessage);
  _Exit(3);
}

static inline void open_instance(uint32_t api_version) {
  const char *layer = "VK_LAYER_KHRONOS_validation", *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  GPUSHADE_VK_INFO(VkApplicationInfo, app, APPLICATION_INFO);
  GPUSHADE_VK_INFO(VkInstanceCreateInfo, instance, INSTANCE_CREATE_INFO);
  GPUSHADE_VK_INFO(VkDebugUtilsMessengerCreateInfoEXT, listener, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
  VkDebugUtilsMessengerEXT messenger;
  uint32_t count = 1;
  setup.api_version = app.apiVersion = api_version;
  instance.pApplicationInfo = &app;
  instance.enabledLayerCount = instance.enabledExtensionCount = 1;
  instance.ppEnabledLayerNames = &layer;
  instance.ppEnabledExtensionNames = &extension;
  if (vkCreateInstance(&instance, NULL, &setup.instance)) abort();
  setup.get_instance_proc_addr = instance_function;
  listener.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
  listener.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
  listener.pfnUserCallback = complain;
  GPUSHADE_VK_OF_INSTANCE(&setup, vkCreateDebugUtilsMessengerEXT)(setup.instance, &listener, NULL, &messenger);
  vkEnumeratePhysicalDevices(setup.instance, &count, &setup.physical_device);
}

static inline void open_device(const gpushade_pipeline *pipeline) {
  const float priority = 1;
  gpushade_vk_support support;
  GPUSHADE_VK_INFO(VkDeviceQueueCreateInfo, queue, DEVICE_QUEUE_CREATE_INFO);
  GPUSHADE_VK_INFO(VkDeviceCreateInfo, device, DEVICE_CREATE_INFO);
  open_instance(pipeline->requirements->api_version);
  if (gpushade_vk_check_device(&support, pipeline, &setup)) {
    fprintf(stderr, "%s\n", support.error);
    exit(1);
  }
  queue.queueCount = device.queueCreateInfoCount = 1;
  queue.pQueuePriorities = &priority;
  device.pQueueCreateInfos = &queue;
  device.pNext = support.chain;
  device.pEnabledFeatures = &support.features;
  device.enabledExtensionCount = support.extension_count;
  device.ppEnabledExtensionNames = support.extensions;
  if (vkCreateDevice(setup.physical_device, &device, NULL, &setup.device)) abort();
  vkGetDeviceQueue(setup.device, 0, 0, &setup.queue);
}
