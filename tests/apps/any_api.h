/* k.h, under OpenCL if OPENCL is defined, else under GL. */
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
