"""Typed tree to shaders, and the plan that tells a host how to run them."""
