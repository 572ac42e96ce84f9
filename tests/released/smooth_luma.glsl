float luma(vec3 color) { return dot(color, vec3(0.25, 0.5, 0.25)); }
