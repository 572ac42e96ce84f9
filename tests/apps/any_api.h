/* k.h, under OpenCL or Vulkan if OPENCL or VULKAN is defined, else under GL. TRY and MAKE give whether they succeeded. */
#ifdef OPENCL
#include "cl_queue.h"
#include "k.h"
static gpushade_cl cl;
static cl_command_queue the_queue;
#define OPEN() (the_queue = open_queue(0))
#define TRY(verb, ...) (!gpushade_cl_##verb(&cl, __VA_ARGS__))
#define MAKE(pipeline, params, cache) TRY(create_cached, pipeline, params, the_queue, cache)
#define DESTROY() gpushade_cl_destroy(&cl)
#elif defined(VULKAN)
#include "vk_device.h"
#include "k.h"
#include "vk_setup.h"
static gpushade_vk vk;
#define OPEN() open_device(k_pipeline())
#define TRY(verb, ...) (!gpushade_vk_##verb(&vk, __VA_ARGS__))
#define MAKE(pipeline, params, cache) TRY(create_cached, pipeline, params, &setup, cache)
#define DESTROY() gpushade_vk_destroy(&vk)
#else
#define OPENGL
#include "gl_context.h"
#include "k.h"
static gpushade_gl gl;
#define OPEN() open_context()
#define TRY(verb, ...) gpushade_gl_##verb(&gl, __VA_ARGS__)
#define MAKE(pipeline, params, cache) TRY(create_cached, pipeline, params, cache)
#define DESTROY() gpushade_gl_destroy(&gl)
#endif
#define CALL(verb, ...) CHECK(TRY(verb, __VA_ARGS__))
#define CREATE(params) OPEN(); CHECK(MAKE(k_pipeline(), params, NULL))

/* The bytes of all outputs, in the order of the objects. */
static inline void write_outputs(const k_params *params) {
  const gpushade_pipeline *pipeline = k_pipeline();
  for (int i = 0; i < k_OBJECTS; ++i) {
    if (pipeline->objects[i].role != GPUSHADE_OUT && pipeline->objects[i].role != GPUSHADE_INOUT) continue;
    size_t bytes = gpushade_bytes(pipeline, params, i);
    void *data = malloc(bytes);
    CALL(download, i, data);
    fwrite(data, bytes, 1, stdout);
    free(data);
  }
}
