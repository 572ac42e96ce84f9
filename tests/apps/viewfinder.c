/* Plays frames through examples/viewfinder.tmpl, as k.h. Standard input has the colour table, and then
   for each frame its width, height, angle and pixels. Each frame's levels go to standard output. */
#include "any_api.h"

#ifdef OPENGL
#include "egl_image.h"
#define GIVE_FRAME(width, height, pixels) gpushade_gl_use(&gl, k_OBJECT_camera, new_external_texture(width, height, pixels))
#else
#define GIVE_FRAME(width, height, pixels) CALL(upload, k_OBJECT_camera, pixels)
#endif

static k_params params;

static void *read_bytes(size_t bytes) {
  void *data = malloc(bytes);
  CHECK(fread(data, bytes, 1, stdin) == 1);
  return data;
}

int main(void) {
  struct { int32_t width, height; float angle; } frame;
  params = k_defaults();
  CREATE(&params);
  CALL(upload, k_OBJECT_table, read_bytes(gpushade_bytes(k_pipeline(), &params, k_OBJECT_table)));
  while (fread(&frame, sizeof frame, 1, stdin) == 1) {
    params.W = frame.width;
    params.H = frame.height;
    params.angle = frame.angle;
    CALL(resize, &params);
    void *pixels = read_bytes(gpushade_bytes(k_pipeline(), &params, k_OBJECT_camera));
    GIVE_FRAME(frame.width, frame.height, pixels);
    free(pixels);
    CALL(run, &params);
    for (int object = k_OBJECT_level0; object <= k_OBJECT_level4; ++object) {
      const size_t bytes = gpushade_bytes(k_pipeline(), &params, object);
      void *level = malloc(bytes);
      CALL(download, object, level);
      fwrite(level, bytes, 1, stdout);
      free(level);
    }
  }
  return 0;
}
