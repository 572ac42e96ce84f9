/* An app with GL state of its own. The argument names the scenario to play. */
#include "gl_context.h"

#include "frame.h"
#include "loops.h"

static gpushade_gl gl;
static frame_params params;

static void create(void) {
  params = frame_defaults();
  CHECK(gpushade_gl_create(&gl, frame_pipeline(), &params));
}

static void check_a_frame(void) {
  uint32_t src[64], dst[64], total;
  uint8_t layers[48];
  for (uint32_t i = 0; i < 64; ++i) src[i] = 1000 + i;
  for (uint8_t i = 0; i < 48; ++i) layers[i] = i;
  CHECK(gpushade_gl_upload(&gl, frame_OBJECT_src, src) && gpushade_gl_upload(&gl, frame_OBJECT_layers, layers));
  CHECK(gpushade_gl_run(&gl, &params));
  CHECK(gpushade_gl_download(&gl, frame_OBJECT_dst, dst) && gpushade_gl_download(&gl, frame_OBJECT_total, &total));
  for (int i = 0; i < 64; ++i) CHECK(dst[i] == src[i] + 1);
  CHECK(total == 5 + 4 * 47);
  CHECK(glGetError() == GL_NO_ERROR);
}

static GLint integer(GLenum name) {
  GLint value = -1;
  glGetIntegerv(name, &value);
  return value;
}

static GLint indexed(GLenum name, GLuint slot) {
  GLint value = -1;
  glGetIntegeri_v(name, slot, &value);
  return value;
}

static GLuint new_buffer(GLenum target, GLsizeiptr bytes) {
  GLuint name;
  glGenBuffers(1, &name);
  glBindBuffer(target, name);
  glBufferData(target, bytes, NULL, GL_DYNAMIC_COPY);
  return name;
}

static GLuint new_texture(GLenum format, GLsizei levels, GLsizei width, GLsizei height) {
  GLuint name;
  glGenTextures(1, &name);
  glBindTexture(GL_TEXTURE_2D, name);
  glTexStorage2D(GL_TEXTURE_2D, levels, format, width, height);
  return name;
}

static GLuint new_drawing_program(void) {
  const char *vertex = "#version 310 es\nvoid main() { gl_Position = vec4(0.0); }", *captured = "gl_Position";
  GLuint shader = glCreateShader(GL_VERTEX_SHADER), program = glCreateProgram();
  glShaderSource(shader, 1, &vertex, NULL);
  glCompileShader(shader);
  glAttachShader(program, shader);
  glProgramParameteri(program, GL_PROGRAM_SEPARABLE, GL_TRUE);
  glTransformFeedbackVaryings(program, 1, &captured, GL_INTERLEAVED_ATTRIBS);
  glLinkProgram(program);
  return program;
}

static void unpack_state(void) {
  const GLenum names[] = {
    GL_UNPACK_ALIGNMENT, GL_UNPACK_ROW_LENGTH, GL_UNPACK_IMAGE_HEIGHT, GL_UNPACK_SKIP_PIXELS,
    GL_UNPACK_SKIP_ROWS, GL_UNPACK_SKIP_IMAGES, GL_PACK_ROW_LENGTH, GL_PACK_SKIP_ROWS,
  };
  GLuint buffer = new_buffer(GL_PIXEL_UNPACK_BUFFER, 16);
  new_buffer(GL_PIXEL_PACK_BUFFER, 16);
  for (int i = 0; i < 8; ++i) glPixelStorei(names[i], 8 << i);
#ifdef DESKTOP
  glPixelStorei(GL_UNPACK_SWAP_BYTES, 1);
#endif
  create();
  check_a_frame();
  for (int i = 0; i < 8; ++i) CHECK(integer(names[i]) == 8 << i);
  CHECK(integer(GL_PIXEL_UNPACK_BUFFER_BINDING) == (GLint)buffer);
}

static void bindings(void) {
  GLuint sampler, program = new_drawing_program(), texture = new_texture(GL_RGBA8, 2, 4, 4);
  GLuint ranged = new_buffer(GL_SHADER_STORAGE_BUFFER, 1024), whole = new_buffer(GL_SHADER_STORAGE_BUFFER, 8);
  glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, ranged, 256, 64);
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, whole);
  glBindImageTexture(0, texture, 1, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
  glGenSamplers(1, &sampler); /* its linear filters make an integer texture incomplete */
  glBindSampler(0, sampler);
  glActiveTexture(GL_TEXTURE5);
  glUseProgram(program);
  create();
  check_a_frame();
  CHECK(gpushade_gl_step(&gl, &params, 0, 0));
  gpushade_gl_destroy(&gl);
  CHECK(integer(GL_CURRENT_PROGRAM) == (GLint)program && integer(GL_ACTIVE_TEXTURE) == GL_TEXTURE5);
  CHECK(integer(GL_SHADER_STORAGE_BUFFER_BINDING) == (GLint)whole);
  CHECK(indexed(GL_SHADER_STORAGE_BUFFER_BINDING, 0) == (GLint)ranged && indexed(GL_SHADER_STORAGE_BUFFER_BINDING, 1) == (GLint)whole);
  CHECK(indexed(GL_SHADER_STORAGE_BUFFER_START, 0) == 256 && indexed(GL_SHADER_STORAGE_BUFFER_SIZE, 0) == 64);
  CHECK(indexed(GL_IMAGE_BINDING_NAME, 0) == (GLint)texture && indexed(GL_IMAGE_BINDING_LEVEL, 0) == 1);
  glActiveTexture(GL_TEXTURE0);
  CHECK(integer(GL_TEXTURE_BINDING_2D) == (GLint)texture && integer(GL_SAMPLER_BINDING) == (GLint)sampler);
}

static void drawing_state(void) {
  glUseProgram(new_drawing_program());
  glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, new_buffer(GL_TRANSFORM_FEEDBACK_BUFFER, 64));
  glBeginTransformFeedback(GL_POINTS);
  glEnable(GL_RASTERIZER_DISCARD);
  glEnable(GL_SCISSOR_TEST);
  glColorMask(0, 0, 0, 0);
  create();
  check_a_frame();
  CHECK(integer(GL_TRANSFORM_FEEDBACK_ACTIVE) && !integer(GL_TRANSFORM_FEEDBACK_PAUSED));
}

static void earlier_errors(void) {
  glEnable(0x1234);
  create();
  glEnable(0x1234);
  check_a_frame();
}

static void texture_parameters(void) {
  const GLenum names[] = {GL_TEXTURE_MIN_FILTER, GL_TEXTURE_MAG_FILTER, GL_TEXTURE_BASE_LEVEL, GL_TEXTURE_SWIZZLE_R};
  const GLint values[] = {GL_LINEAR_MIPMAP_LINEAR, GL_LINEAR, 1, GL_BLUE};
  create();
  const GLuint textures[] = {new_texture(GL_RGBA32UI, 3, 4, 4), new_texture(GL_RGBA32UI, 3, 4, 4), gl.objects[frame_OBJECT_dst].name};
  for (int t = 0; t < 3; ++t) {
    glBindTexture(GL_TEXTURE_2D, textures[t]);
    for (int i = 0; i < 4; ++i) glTexParameteri(GL_TEXTURE_2D, names[i], values[i]);
  }
  gpushade_gl_use(&gl, frame_OBJECT_src, textures[0]);
  check_a_frame();
  gpushade_gl_use(&gl, frame_OBJECT_dst, textures[1]);
  check_a_frame();
  for (int t = 0; t < 3; ++t) {
    glBindTexture(GL_TEXTURE_2D, textures[t]);
    for (int i = 0; i < 4; ++i) {
      GLint value;
      glGetTexParameteriv(GL_TEXTURE_2D, names[i], &value);
      /* The pipeline's own texture has one level, to which Mesa clamps the base level. */
      CHECK(value == values[i] || (t == 2 && names[i] == GL_TEXTURE_BASE_LEVEL));
    }
  }
}

static void no_context(void) {
  uint32_t data[64] = {0};
  create();
  eglMakeCurrent(eglGetCurrentDisplay(), EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  CHECK(!gpushade_gl_upload(&gl, frame_OBJECT_src, data) && SAYS("no GL context"));
  CHECK(!gpushade_gl_run(&gl, &params) && !gpushade_gl_step(&gl, &params, 0, 0));
  CHECK(!gpushade_gl_download(&gl, frame_OBJECT_dst, data) && SAYS("no GL context"));
  gpushade_gl_destroy(&gl);
  CHECK(!gpushade_gl_create(&gl, frame_pipeline(), &params) && !gpushade_gl_run(&gl, &params));
  gpushade_gl_destroy(&gl);
  CHECK(SAYS("no GL context"));
}

static void another_context(void) {
  create();
  open_context();
  GLuint texture = new_texture(GL_RGBA8, 1, 1, 1);
  CHECK(!gpushade_gl_run(&gl, &params) && SAYS("another GL context"));
  gpushade_gl_destroy(&gl);
  CHECK(glIsTexture(texture));
}

static void check_refused(int object, GLuint name, const char *reason) {
  uint32_t data[64] = {0};
  gpushade_gl_use(&gl, object, name);
  CHECK(!gpushade_gl_run(&gl, &params) && SAYS(reason));
  CHECK(!gpushade_gl_upload(&gl, object, data) && SAYS(reason));
  CHECK(!gpushade_gl_download(&gl, object, data) && SAYS(reason));
  gpushade_gl_use(&gl, object, 0);
  check_a_frame();
}

static void unfit_objects(void) {
  GLuint changeable;
  create();
  check_refused(frame_OBJECT_src, new_texture(GL_RGBA8, 1, 4, 4), "'src' needs the format rgba32ui");
  check_refused(frame_OBJECT_dst, new_texture(GL_RGBA32UI, 1, 4, 5), "'dst' needs the size 4x4x1, and its texture has 4x5x1");
  check_refused(frame_OBJECT_layers, new_texture(GL_RGBA8UI, 1, 3, 2), "'layers' needs a GL_TEXTURE_2D_ARRAY");
  check_refused(frame_OBJECT_dst, 999, "'dst' needs a texture");
  check_refused(frame_OBJECT_next, 999, "'next' needs a buffer");
  check_refused(frame_OBJECT_next, new_buffer(GL_ARRAY_BUFFER, 12), "'next' needs 16 bytes, and its buffer has 12");
  GLuint mapped = new_buffer(GL_ARRAY_BUFFER, 16);
  glMapBufferRange(GL_ARRAY_BUFFER, 0, 16, GL_MAP_READ_BIT);
  check_refused(frame_OBJECT_next, mapped, "is mapped");
  glGenTextures(1, &changeable);
  glBindTexture(GL_TEXTURE_2D, changeable);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA32UI, 4, 4, 0, GL_RGBA_INTEGER, GL_UNSIGNED_INT, NULL);
  check_refused(frame_OBJECT_dst, changeable, "immutable");
  CHECK(!gpushade_gl_upload(&gl, frame_OBJECTS, &mapped) && SAYS("no object"));
  CHECK(!gpushade_gl_step(&gl, &params, frame_DISPATCHES, 0) && SAYS("no dispatch"));
}

static void failed_map(void) {
#ifdef DESKTOP
  const char *name = "glBufferStorage";
#else
  const char *name = "glBufferStorageEXT";
#endif
  void (*storage)(GLenum, GLsizeiptr, const void *, GLbitfield) =
      (void (*)(GLenum, GLsizeiptr, const void *, GLbitfield))eglGetProcAddress(name);
  uint32_t next[4];
  create();
  gpushade_gl_use(&gl, frame_OBJECT_next, new_buffer(GL_ARRAY_BUFFER, 16));
  storage(GL_ARRAY_BUFFER, 16, NULL, 0); /* with no right to map it */
  CHECK(gpushade_gl_run(&gl, &params));
  CHECK(!gpushade_gl_download(&gl, frame_OBJECT_next, next) && SAYS("cannot map the buffer of 'next'"));
}

static void exchange(int a, int b) {
  GLuint first = gl.objects[a].name, second = gl.objects[b].name;
  gpushade_gl_use(&gl, a, second);
  gpushade_gl_use(&gl, b, first);
}

static void ping_pong(void) {
  uint32_t next[4], dst[64];
  create();
  for (uint32_t frame = 1; frame <= 3; ++frame) {
    CHECK(gpushade_gl_run(&gl, &params));
    CHECK(gpushade_gl_download(&gl, frame_OBJECT_next, next) && next[3] == frame);
    CHECK(gpushade_gl_download(&gl, frame_OBJECT_dst, dst) && dst[63] == frame);
    exchange(frame_OBJECT_previous, frame_OBJECT_next);
    exchange(frame_OBJECT_src, frame_OBJECT_dst);
  }
  GLuint own = gl.objects[frame_OBJECT_next].name, borrowed = new_buffer(GL_ARRAY_BUFFER, 64);
  gpushade_gl_use(&gl, frame_OBJECT_next, borrowed);
  gpushade_gl_destroy(&gl);
  CHECK(!glIsBuffer(own) && glIsBuffer(borrowed));
}

static void frames_allocate_nothing(void) {
  uint32_t dst[64];
  create();
  check_a_frame();
  costly_calls = 0;
  CHECK(gpushade_gl_run(&gl, &params) && gpushade_gl_download(&gl, frame_OBJECT_dst, dst));
  CHECK(costly_calls == 0);
}

static void unwritten_cells_are_zero(void) {
  const uint32_t values[] = {12345, 0};
  for (int pass = 0; pass < 2; ++pass) {
    uint32_t previous[4] = {values[pass]}, sparse[1024], image[1024];
    create();
    CHECK(gpushade_gl_upload(&gl, frame_OBJECT_previous, previous) && gpushade_gl_run(&gl, &params));
    CHECK(gpushade_gl_download(&gl, frame_OBJECT_sparse, sparse) && gpushade_gl_download(&gl, frame_OBJECT_sparse_image, image));
    for (int i = 0; i < 1024; ++i) CHECK(sparse[i] == values[pass] && image[i] == values[pass]);
    gpushade_gl_destroy(&gl);
  }
}

/* Whether the driver has a budget is its own affair; a wrong count is never allowed. */
static void loop_budget(void) {
  const int32_t ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  int32_t count[8];
  loops_params p = loops_defaults();
  CHECK(gpushade_gl_create(&gl, loops_pipeline(), &p) && gpushade_gl_upload(&gl, loops_OBJECT_ones, ones));
  CHECK(gl.pipeline->loop_flag == loops_LOOP_FLAG);
  if (gpushade_gl_run(&gl, &p)) {
    CHECK(gpushade_gl_download(&gl, loops_OBJECT_count, count) && count[7] == 70000);
  } else {
    CHECK(SAYS("kernel 'counting' ran out of this driver's loop budget"));
    CHECK(!gpushade_gl_download(&gl, loops_OBJECT_count, count) && SAYS("loop budget"));
    CHECK(!gpushade_gl_step(&gl, &p, 0, 0) && SAYS("loop budget"));
  }
  p.rounds = 100;
  CHECK(gpushade_gl_step(&gl, &p, 0, 0) && gpushade_gl_download(&gl, loops_OBJECT_count, count) && count[7] == 100);
}

int main(int argc, char **argv) {
  open_context();
  SCENARIO(unpack_state);
  SCENARIO(bindings);
  SCENARIO(drawing_state);
  SCENARIO(earlier_errors);
  SCENARIO(texture_parameters);
  SCENARIO(no_context);
  SCENARIO(another_context);
  SCENARIO(unfit_objects);
  SCENARIO(failed_map);
  SCENARIO(ping_pong);
  SCENARIO(frames_allocate_nothing);
  SCENARIO(unwritten_cells_are_zero);
  SCENARIO(loop_budget);
  return 2;
}
