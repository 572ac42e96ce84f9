/* A queue on the first OpenCL device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "checks.h"
#define LAST_ERROR cl.error

static int references; /* to memory, programs and kernels */
static inline int device_objects(void) { return references; }
static inline void *counted(void *handle) { return references += handle != NULL, handle; }
static inline cl_mem buffer_or_failure(cl_context context, cl_mem_flags flags, size_t bytes, void *data, cl_int *code) {
  return (cl_mem)counted(clCreateBuffer(context, flags, must_fail() ? 0 : bytes, data, code));
}
#define clCreateBuffer(...) (++costly_calls, buffer_or_failure(__VA_ARGS__))
#define clCreateImage(...) ((cl_mem)counted(clCreateImage(__VA_ARGS__)))
#define clCreateKernel(...) ((cl_kernel)counted(clCreateKernel(__VA_ARGS__)))
#define clCreateProgramWithBinary(...) ((cl_program)counted(clCreateProgramWithBinary(__VA_ARGS__)))
#define clCreateProgramWithSource(...) (++compilations, (cl_program)counted(clCreateProgramWithSource(__VA_ARGS__)))
#define clRetainMemObject(handle) (++references, clRetainMemObject(handle))
#define clRetainKernel(handle) (++references, clRetainKernel(handle))
#define clReleaseMemObject(handle) (--references, clReleaseMemObject(handle))
#define clReleaseKernel(handle) (--references, clReleaseKernel(handle))
#define clReleaseProgram(handle) (--references, clReleaseProgram(handle))
#define clEnqueueWriteBuffer(...) (++costly_calls, clEnqueueWriteBuffer(__VA_ARGS__))
#define clEnqueueWriteImage(...) (++costly_calls, clEnqueueWriteImage(__VA_ARGS__))

static inline cl_command_queue open_queue(cl_command_queue_properties properties) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  return clCreateCommandQueue(clCreateContext(NULL, 1, &device, NULL, NULL, NULL), device, properties, NULL);
}
