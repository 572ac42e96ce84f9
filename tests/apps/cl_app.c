/* An OpenCL app. The argument names the scenario to play. */
#include "cl_queue.h"

#include "frame.h"

static gpushade_cl cl;
static frame_params params;

static void create(cl_command_queue queue) {
  params = frame_defaults();
  CHECK(!gpushade_cl_create(&cl, frame_pipeline(), &params, queue));
}

static void check_a_frame(void) {
  uint32_t dst[64], total;
  CHECK(!gpushade_cl_run(&cl, &params));
  CHECK(!gpushade_cl_download(&cl, frame_OBJECT_dst, dst) && dst[63] == params.steps[0]);
  CHECK(!gpushade_cl_download(&cl, frame_OBJECT_total, &total) && total == 5);
}

static void frames_allocate_nothing(void) {
  create(open_queue(0));
  check_a_frame();
  costly_calls = 0;
  check_a_frame();
  CHECK(costly_calls == 0);
  params.steps[0] = 9;
  check_a_frame();
}

static void out_of_order_queue(void) {
  create(open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  for (params.steps[0] = 0; params.steps[0] < 20; ++params.steps[0]) check_a_frame();
}

static void unwritten_cells_are_zero(void) {
  const uint32_t values[] = {12345, 0};
  cl_command_queue queue = open_queue(0);
  for (int pass = 0; pass < 2; ++pass) {
    uint32_t previous[4] = {values[pass]}, sparse[1024], image[1024];
    create(queue);
    CHECK(!gpushade_cl_upload(&cl, frame_OBJECT_previous, previous) && !gpushade_cl_run(&cl, &params));
    CHECK(!gpushade_cl_download(&cl, frame_OBJECT_sparse, sparse) && !gpushade_cl_download(&cl, frame_OBJECT_sparse_image, image));
    for (int i = 0; i < 1024; ++i) CHECK(sparse[i] == values[pass] && image[i] == values[pass]);
    gpushade_cl_destroy(&cl);
  }
}

static void reasons(void) {
  cl_command_queue queue = open_queue(0);
  create(queue);
  params.H = 5;
  CHECK(gpushade_cl_run(&cl, &params) == CL_INVALID_VALUE && SAYS("another size: src"));
  params.H = -1;
  CHECK(gpushade_cl_step(&cl, &params, 0, 0) == CL_INVALID_VALUE && SAYS("out of range: the height of 'src'"));
  gpushade_cl_destroy(&cl);
  params = frame_defaults();
  CHECK(gpushade_cl_create(&cl, frame_pipeline(), &params, NULL) && gpushade_cl_run(&cl, &params) && SAYS("queue"));
  gpushade_cl_destroy(&cl);

  const char *const text[] = {"kernel void k(void) { undeclared = 1; }"};
  gpushade_pipeline broken = *frame_pipeline();
  gpushade_dispatch dispatch = broken.dispatches[0];
  dispatch.source.pieces = text;
  dispatch.source.count = broken.dispatch_count = 1;
  broken.dispatches = &dispatch;
  CHECK(gpushade_cl_create(&cl, &broken, &params, queue) == CL_BUILD_PROGRAM_FAILURE && SAYS("undeclared"));
  gpushade_cl_destroy(&cl);
}

int main(int argc, char **argv) {
  SCENARIO(frames_allocate_nothing);
  SCENARIO(out_of_order_queue);
  SCENARIO(unwritten_cells_are_zero);
  SCENARIO(reasons);
  return 2;
}
