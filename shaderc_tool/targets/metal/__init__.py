"""The Metal Shading Language, which SPIRV-Cross translates from the SPIR-V of our GLSL."""
