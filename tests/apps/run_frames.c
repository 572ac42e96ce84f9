/* Runs k.h as often as the first argument says, with `n` as the second. The objects that further
   arguments name are given, from standard input; under GL, in buffers of the app's own where they are
   buffers. The bytes of all outputs go to standard output, in the order of the objects. */
#include "any_api.h"

#ifdef OPENGL
static void use_own_buffer(int object, size_t bytes) {
  GLuint own = 0;
  if (k_pipeline()->objects[object].kind != GPUSHADE_BUFFER) return;
  glGenBuffers(1, &own);
  glBindBuffer(GL_ARRAY_BUFFER, own);
  glBufferData(GL_ARRAY_BUFFER, (GLsizeiptr)bytes + 64, NULL, GL_DYNAMIC_COPY);
  gpushade_gl_use(&gl, object, own);
  /* The pipeline must leave these as they are. */
  glBindBuffer(GL_DISPATCH_INDIRECT_BUFFER, own);
  glBindBuffer(GL_COPY_WRITE_BUFFER, own);
}
#endif

int main(int argc, char **argv) {
  const gpushade_pipeline *pipeline = k_pipeline();
  k_params params = k_defaults();
  const int32_t n = atoi(argv[2]);
  for (int i = 0; i < pipeline->param_count; ++i) {
    if (!strcmp(pipeline->params[i].name, "n")) memcpy((char *)&params + pipeline->params[i].field, &n, sizeof n);
  }
  CREATE(&params);
  for (int given = 3; given < argc; ++given) {
    int i = 0;
    while (strcmp(pipeline->objects[i].name, argv[given])) ++i;
    size_t bytes = gpushade_bytes(pipeline, &params, i);
    void *data = malloc(bytes);
    CHECK(fread(data, bytes, 1, stdin) == 1);
#ifdef OPENGL
    use_own_buffer(i, bytes);
#endif
    CALL(upload, i, data);
    free(data);
  }
  for (int frame = 0; frame < atoi(argv[1]); ++frame) CALL(run, &params);
#ifdef OPENGL
  CHECK(gpushade_gl_integer(GL_DISPATCH_INDIRECT_BUFFER_BINDING) == gpushade_gl_integer(GL_ARRAY_BUFFER_BINDING));
  CHECK(gpushade_gl_integer(GL_COPY_WRITE_BUFFER_BINDING) == gpushade_gl_integer(GL_ARRAY_BUFFER_BINDING));
#endif
  write_outputs(&params);
  return 0;
}
