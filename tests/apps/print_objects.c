/* Runs k.h twice, spoiling its objects in between, and writes the bytes of each to standard output. */
#include "any_api.h"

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
