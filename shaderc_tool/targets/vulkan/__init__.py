"""Vulkan. Its shaders are GLSL, which glslang turns into SPIR-V."""
