"""Vulkan, through the `vulkan` package."""
