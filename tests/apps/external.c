/* An ES app that gives external.tmpl its textures. The argument names the scenario to play. */
#include "any_api.h"
#include "egl_image.h"

static k_params params;

static int green_at(int x, int y) { return 100 * y + 40 * x; }

static int is_near(float a, int b) { return a - (float)b < 1.1f && (float)b - a < 1.1f; }

static GLint integer(GLenum name) {
  GLint value = -1;
  glGetIntegerv(name, &value);
  return value;
}

static GLuint new_frame(void) {
  uint8_t pixels[2][4][4] = {{{0}}};
  for (int i = 0; i < 8; ++i) pixels[i / 4][i % 4][1] = (uint8_t)green_at(i % 4, i / 4);
  const GLuint frame = new_external_texture(4, 2, pixels);
  CHECK(frame);
  gpushade_gl_use(&gl, k_OBJECT_camera, frame);
  gpushade_gl_use(&gl, k_OBJECT_tiles, frame);
  return frame;
}

static void check_a_run(void) {
  float reads[2][4][4];
  CALL(run, &params);
  CALL(download, k_OBJECT_reads, reads);
  for (int y = 0; y < 2; ++y) {
    for (int x = 0; x < 4; ++x) {
      CHECK(is_near(reads[y][x][0], green_at(x, y)));
      CHECK(is_near(reads[y][x][1], green_at(x, y) + (x < 3 ? 20 : 0)));
      CHECK(is_near(reads[y][x][2], (green_at(x, y) + green_at((x + 1) % 4, y)) / 2));
    }
  }
  CHECK(glGetError() == GL_NO_ERROR);
}

static void the_apps_state_is_kept(void) {
  GLuint other, sampler;
  GLint filter = 0;
  const GLuint frame = new_frame();
  glGenTextures(1, &other);
  glGenSamplers(1, &sampler); /* whose default wrap would make an external texture incomplete */
  for (GLuint unit = 0; unit < 2; ++unit) {
    glActiveTexture(GL_TEXTURE0 + unit);
    glBindTexture(GL_TEXTURE_EXTERNAL_OES, other);
    glBindSampler(unit, sampler);
  }
  check_a_run();
  for (GLuint unit = 0; unit < 2; ++unit) {
    glActiveTexture(GL_TEXTURE0 + unit);
    CHECK(integer(GL_TEXTURE_BINDING_EXTERNAL_OES) == (GLint)other && integer(GL_SAMPLER_BINDING) == (GLint)sampler);
  }
  glBindTexture(GL_TEXTURE_EXTERNAL_OES, frame);
  glGetTexParameteriv(GL_TEXTURE_EXTERNAL_OES, GL_TEXTURE_MIN_FILTER, &filter);
  CHECK(filter == GL_LINEAR);
  gpushade_gl_destroy(&gl);
  CHECK(glIsTexture(frame));
}

static void mistakes_are_named(void) {
  const uint8_t pixels[32] = {0};
  GLuint plain;
  CHECK(!gpushade_gl_run(&gl, &params) && SAYS("'camera' is external: give its texture with gpushade_gl_use"));
  CHECK(!gpushade_gl_upload(&gl, k_OBJECT_camera, pixels) && SAYS("takes no upload"));
  glGenTextures(1, &plain);
  glBindTexture(GL_TEXTURE_2D, plain);
  gpushade_gl_use(&gl, k_OBJECT_camera, plain);
  CHECK(!gpushade_gl_run(&gl, &params) && SAYS("'camera' needs a GL_TEXTURE_EXTERNAL_OES"));
  new_frame();
  check_a_run();
}

int main(int argc, char **argv) {
  params = k_defaults();
  CREATE(&params);
  SCENARIO(the_apps_state_is_kept);
  SCENARIO(mistakes_are_named);
  return 2;
}
