/* Stands in for a camera: an external texture on an EGL image of these RGBA pixels. */
#include <GLES2/gl2ext.h>

static inline GLuint new_external_texture(GLsizei width, GLsizei height, const void *pixels) {
  PFNGLEGLIMAGETARGETTEXTURE2DOESPROC attach = (PFNGLEGLIMAGETARGETTEXTURE2DOESPROC)eglGetProcAddress("glEGLImageTargetTexture2DOES");
  const EGLAttrib preserved[] = {EGL_IMAGE_PRESERVED, EGL_TRUE, EGL_NONE};
  GLuint source, external;
  glGenTextures(1, &source);
  glBindTexture(GL_TEXTURE_2D, source);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, width, height);
  glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
  EGLImage image = eglCreateImage(eglGetCurrentDisplay(), eglGetCurrentContext(), EGL_GL_TEXTURE_2D, (EGLClientBuffer)(uintptr_t)source, preserved);
  glGenTextures(1, &external);
  glBindTexture(GL_TEXTURE_EXTERNAL_OES, external);
  attach(GL_TEXTURE_EXTERNAL_OES, image);
  return image != EGL_NO_IMAGE && glGetError() == GL_NO_ERROR ? external : 0;
}
