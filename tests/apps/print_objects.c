/* Runs k.h twice, spoiling its objects in between, and writes the bytes of each to standard output. */
#ifdef OPENCL
#include "cl_queue.h"
#include "k.h"
static gpushade_cl cl;
#define CALL(verb, ...) CHECK(!gpushade_cl_##verb(&cl, __VA_ARGS__))
#define CREATE(params) CALL(create, k_pipeline(), params, open_queue(0))
#else
#include "gl_context.h"
#include "k.h"
static gpushade_gl gl;
#define CALL(verb, ...) CHECK(gpushade_gl_##verb(&gl, __VA_ARGS__))
#define CREATE(params) open_context(); CALL(create, k_pipeline(), params)
#endif

int main(void) {
  const k_params params = k_defaults();
  CREATE(&params);
  CALL(run, &params);
  for (int i = 0; i < k_OBJECTS; ++i) {
    size_t bytes = gpushade_bytes(k_pipeline(), &params, i);
    void *data = malloc(bytes);
    CALL(upload, i, memset(data, 0x55, bytes));
    free(data);
  }
  CALL(run, &params);
  for (int i = 0; i < k_OBJECTS; ++i) {
    size_t bytes = gpushade_bytes(k_pipeline(), &params, i);
    void *data = malloc(bytes);
    CALL(download, i, data);
    fwrite(data, bytes, 1, stdout);
    free(data);
  }
  return 0;
}
