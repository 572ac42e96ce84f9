/* classify WEIGHTS WIDTH HEIGHT: runs resnet18.tmpl on the pixels on standard input. */
#include "any_api.h"

int main(int argc, char **argv) {
  static char data[64 << 20];
  float logits[1000];
  k_params params = k_defaults();
  CHECK(argc == 4);
  params.W = atoi(argv[2]);
  params.H = atoi(argv[3]);
  CREATE(&params);
  FILE *weights = fopen(argv[1], "rb");
  CHECK(weights);
  const size_t bytes = fread(data, 1, sizeof data, weights);
  CALL(upload_weights, data, bytes);
  CHECK(!fclose(weights) && fread(data, 4 * (size_t)params.W * (size_t)params.H, 1, stdin) == 1);
  CALL(upload, k_OBJECT_photo, data);
  CALL(run, &params);
  CALL(download, k_OBJECT_logits, logits);
  fwrite(logits, sizeof logits, 1, stdout);
  return 0;
}
