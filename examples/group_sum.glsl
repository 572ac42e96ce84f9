// The sum of one value from each of a group's 128 invocations. Only the first gets the result.
shared vec4 summands[128];

vec4 groupSum(vec4 value) {
  int own = int(gl_LocalInvocationIndex);
  for (int width = 64; width > 0; width /= 2) {
    if (own >= width && own < 2 * width) summands[own] = value;
    barrier();
    if (own < width) value += summands[own + width];
  }
  return value;
}
