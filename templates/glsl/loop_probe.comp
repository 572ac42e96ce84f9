#version 430
// Counts to the square of what the buffer holds, unless the driver cuts loops short.
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer block { int count; };

void main() {
  int side = count, total = 0;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) ++total;
  }
  count = total;
}
