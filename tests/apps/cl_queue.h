/* A queue on the first OpenCL device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "checks.h"
#define LAST_ERROR cl.error
#define clCreateBuffer(...) (++costly_calls, clCreateBuffer(__VA_ARGS__))
#define clEnqueueWriteBuffer(...) (++costly_calls, clEnqueueWriteBuffer(__VA_ARGS__))
#define clEnqueueWriteImage(...) (++costly_calls, clEnqueueWriteImage(__VA_ARGS__))

static inline cl_command_queue open_queue(cl_command_queue_properties properties) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  return clCreateCommandQueue(clCreateContext(NULL, 1, &device, NULL, NULL, NULL), device, properties, NULL);
}
