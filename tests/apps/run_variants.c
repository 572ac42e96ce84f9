/* Runs the variants of k.h for the renderers given, and prints their results. two.h has variants too. */
#include "any_api.h"
#include "two.h"

int main(int argc, char **argv) {
  const char *const storages[] = {"buffer", "texture"};
  const k_params params = k_defaults();
  float src[32 * 32], dst[32 * 32], total;
  for (int i = 0; i < 32 * 32; ++i) src[i] = (float)(i % 7);
  OPEN();
  for (int i = 1; i < argc; ++i) {
    for (int j = 0; j < 2; ++j) {
      const gpushade_pipeline *pipeline = k_variant_for(argv[i], storages[j], NULL);
      CHECK(MAKE(pipeline, &params, NULL));
      CHECK((pipeline->objects[k_OBJECT_colour].kind == GPUSHADE_BUFFER) == (j == 0));
      CALL(upload, k_OBJECT_src, src);
      CALL(run, &params);
      CALL(download, k_OBJECT_dst, dst);
      CALL(download, k_OBJECT_total, &total);
      printf("%d %g %g\n", pipeline->object_count, dst[5 * 32 + 9], total);
      DESTROY();
    }
  }
  CHECK(!MAKE(two_variant_for("", "texture", "half"), &params, NULL) && SAYS("no such variant"));
  DESTROY();
  return 0;
}
