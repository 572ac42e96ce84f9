"""The files that a build gets: shaders, manifests, headers and depfiles."""
