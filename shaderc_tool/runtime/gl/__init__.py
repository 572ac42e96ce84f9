"""OpenGL, through moderngl on a headless EGL context."""
