"""Runs WGSL through the `wgpu` package, which has Vulkan, Metal or Direct3D 12 do the work."""
