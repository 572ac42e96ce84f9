"""GLSL for OpenGL ES, OpenGL and Vulkan."""
