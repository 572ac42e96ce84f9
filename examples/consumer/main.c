/* Runs enhance.tmpl in an OpenGL ES context, as an Android app would.
   Usage: enhance WIDTH HEIGHT < rgba8 > rgba16f-then-16-counts */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include "enhance.h"

/* An app has a window's context. This one needs no display. */
static int open_context(void) {
  const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
  if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_ES_API)) return 0;
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
  return context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
}

static int fail(const char *reason) {
  fprintf(stderr, "enhance: %s\n", reason);
  return 1;
}

int main(int argc, char **argv) {
  if (argc != 3) return fail("give a width and a height");
  if (!open_context()) return fail("no OpenGL ES 3.1 context");
  fprintf(stderr, "%s\n", (const char *)glGetString(GL_VERSION));

  enhance_params params = enhance_defaults();
  params.W = atoi(argv[1]);
  params.H = atoi(argv[2]);
  params.tint[3] = 0.25f; /* column 1, row 0: some green goes to red */

  gpushade_gl gl;
  if (!gpushade_gl_create(&gl, enhance_pipeline(), &params)) return fail(gl.error);
  size_t in_bytes = gpushade_bytes(gl.pipeline, &params, enhance_OBJECT_src);
  size_t out_bytes = gpushade_bytes(gl.pipeline, &params, enhance_OBJECT_dst);
  void *in = malloc(in_bytes), *out = malloc(out_bytes);
  uint32_t levels[16];
  if (!in || !out || fread(in, in_bytes, 1, stdin) != 1) return fail("cannot read the picture");

  for (int frame = 0; frame < 2; ++frame) {
    if (!gpushade_gl_upload(&gl, enhance_OBJECT_src, in) || !gpushade_gl_run(&gl, &params)) {
      return fail(gl.error);
    }
  }
  if (!gpushade_gl_download(&gl, enhance_OBJECT_dst, out) ||
      !gpushade_gl_download(&gl, enhance_OBJECT_levels, levels)) {
    return fail(gl.error);
  }
  fwrite(out, out_bytes, 1, stdout);
  fwrite(levels, sizeof levels, 1, stdout);

  gpushade_gl_destroy(&gl);
  free(in);
  free(out);
  return 0;
}
