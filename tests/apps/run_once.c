/* Runs k.h once. Arguments such as `W 64` set its int parameters. The bytes of its inputs come from
   standard input, and those of its outputs go to standard output, in the order of its objects. */
#include "any_api.h"

int main(int argc, char **argv) {
  const gpushade_pipeline *pipeline = k_pipeline();
  k_params params = k_defaults();
  for (int i = 1; i + 1 < argc; i += 2) {
    const int32_t value = atoi(argv[i + 1]);
    for (int j = 0; j < pipeline->param_count; ++j) {
      if (!strcmp(pipeline->params[j].name, argv[i])) memcpy((char *)&params + pipeline->params[j].field, &value, sizeof value);
    }
  }
  CREATE(&params);
  for (int i = 0; i < k_OBJECTS; ++i) {
    if (pipeline->objects[i].role != GPUSHADE_IN && pipeline->objects[i].role != GPUSHADE_INOUT) continue;
    size_t bytes = gpushade_bytes(pipeline, &params, i);
    void *data = malloc(bytes);
    CHECK(fread(data, bytes, 1, stdin) == 1);
    CALL(upload, i, data);
    free(data);
  }
  CALL(run, &params);
  write_outputs(&params);
  return 0;
}
