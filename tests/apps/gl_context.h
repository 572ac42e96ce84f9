/* A context with no window: desktop GL if DESKTOP is defined, else ES. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#ifdef DESKTOP
#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>
#else
#include <GLES3/gl31.h>
#endif

#include "checks.h"
#define LAST_ERROR gl.error
#define glCompileShader(...) (++compilations, glCompileShader(__VA_ARGS__))
#define glBufferData(...) (++costly_calls, glBufferData(__VA_ARGS__))
#define glBufferSubData(...) (++costly_calls, glBufferSubData(__VA_ARGS__))
#define glTexSubImage2D(...) (++costly_calls, glTexSubImage2D(__VA_ARGS__))
#define glTexSubImage3D(...) (++costly_calls, glTexSubImage3D(__VA_ARGS__))

/* The buffers, textures, programs and shaders that the context has. */
static inline int device_objects(void) {
  int count = 0;
  for (GLuint name = 1; name < 2000; ++name) count += glIsBuffer(name) + glIsTexture(name) + glIsProgram(name) + glIsShader(name);
  return count;
}

static inline void open_context(void) {
#ifdef DESKTOP
  const EGLint api = EGL_OPENGL_API, major = 4, minor = 3;
#else
  const EGLint api = EGL_OPENGL_ES_API, major = 3, minor = 1;
#endif
  const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, major, EGL_CONTEXT_MINOR_VERSION, minor, EGL_NONE};
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
  eglInitialize(display, NULL, NULL);
  eglBindAPI((EGLenum)api);
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version));
}
