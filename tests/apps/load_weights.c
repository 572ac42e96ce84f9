/* Uploads each weights file on standard input (after its length) to k.h, from an odd address.
   Prints for each the error or "ok", and the first cell of `gain`. The last file's result goes to argv[1]. */
#include "any_api.h"

int main(int argc, char **argv) {
  const k_params params = k_defaults();
  float gain[5], result[5][4];
  uint32_t bytes;
  CHECK(argc == 2 && !TRY(upload_weights, "", 0) && SAYS("not created"));
  CREATE(&params);
  CHECK(!TRY(upload_weights, NULL, 0) && SAYS("not a weights file"));
  while (fread(&bytes, sizeof bytes, 1, stdin)) {
    char *memory = (char *)malloc((size_t)bytes + 1); /* the file ends where the sanitizer's guard begins */
    CHECK(fread(memory + 1, 1, bytes, stdin) == bytes);
    const int ok = TRY(upload_weights, memory + 1, bytes);
    free(memory);
    printf("%s|", ok ? "ok" : LAST_ERROR);
    CALL(download, k_OBJECT_gain, gain);
    printf("%g|end|", (double)gain[0]);
  }
  CALL(run, &params);
  CALL(download, k_OBJECT_result, result);
  FILE *file = fopen(argv[1], "wb");
  CHECK(file && fwrite(result, sizeof result, 1, file) && !fclose(file));
  return 0;
}
