"""OpenCL C 1.2, with GLSL's meaning."""
