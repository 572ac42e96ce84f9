// The sum of one value from each of a group's invocations. Only the first gets the result.
tune int GROUP = {1024, 512, 256, 128};

shared vec4 summands[GROUP];

vec4 groupSum(vec4 value) {
  int own = int(gl_LocalInvocationIndex);
  for (int width = GROUP; width > 1; width = (width + 3) / 4) {
    int left = (width + 3) / 4;
    if (own >= left && own < width) summands[own] = value;
    barrier();
    if (own < left) {
      for (int i = 1; i < 4; ++i) {
        if (i * left < width) value += summands[own + i * left];
      }
    }
  }
  return value;
}
