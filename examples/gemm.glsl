// A matrix product on blocks that are staged in shared memory: pixels of input slices, times
// weights, give pixels of output slices. The kernel's file defines these four functions, which
// must also take pixels and output slices past the end.
int inputIndex(int pixel, int slice);  // negative for padding
vec4 inputAt(int index);
vec4 weightsAt(int channel, int output_slice);  // what one input channel adds to an output slice
void finish(int pixel, int output_slice, vec4 sum);

tune int GROUP = {128, 256, 64};
tune int LANES = {16, 32, 8};    // of the group lie along the pixels, and the rest along the slices
tune int PIXELS = {4, 8, 2, 1};  // for one invocation
tune int SLICES = {2, 1, 4};
tune int STEP = {2, 4, 1, 8};    // input slices staged at a time

const int BLOCK_PIXELS = LANES * PIXELS, BLOCK_SLICES = GROUP / LANES * SLICES;
const int INPUTS = STEP * BLOCK_PIXELS, WEIGHTS = 4 * STEP * BLOCK_SLICES;
#define ROUNDED_UP(n, by) (((n) + (by) - 1) / (by))
#define GEMM_GRID(pixels, slices) \
  ROUNDED_UP(pixels, BLOCK_PIXELS) * GROUP, ROUNDED_UP(slices, BLOCK_SLICES)

shared vec4 inputs[INPUTS];
shared vec4 filters[WEIGHTS];

// This invocation's share of the next step, which loads while the current one is computed.
vec4 next_inputs[ROUNDED_UP(INPUTS, GROUP)], next_filters[ROUNDED_UP(WEIGHTS, GROUP)];
bool is_padding[ROUNDED_UP(INPUTS, GROUP)];
#define SHARE(i, count) ((gl_LocalInvocationID.x + uint(GROUP * i)) % uint(count))

void fetch(ivec2 block, int k, int end) {
  for (int i = 0; i < next_inputs.length(); ++i) {
    int slice = k + int(SHARE(i, INPUTS) / uint(BLOCK_PIXELS));
    int index = inputIndex(block.x + int(SHARE(i, BLOCK_PIXELS)), min(slice, end - 1));
    is_padding[i] = index < 0 || slice >= end;
    next_inputs[i] = inputAt(max(index, 0));
  }
  for (int i = 0; i < next_filters.length(); ++i) {
    int channel = min(4 * k + int(SHARE(i, WEIGHTS) / uint(BLOCK_SLICES)), 4 * end - 1);
    next_filters[i] = weightsAt(channel, block.y + int(SHARE(i, BLOCK_SLICES)));
  }
}

// Sums over the input slices from `first` up to `end`.
void multiply(int first, int end) {
  // Neighbouring invocations read the same pixels, which shared memory serves twice as fast.
  int own = int(gl_LocalInvocationID.x), lane = own / 2 % LANES;
  int column = (own / (2 * LANES) * 2 + own % 2) * SLICES;
  ivec2 block = ivec2(gl_WorkGroupID.xy) * ivec2(BLOCK_PIXELS, BLOCK_SLICES);
  vec4 sums[SLICES][PIXELS];
  for (int c = 0; c < SLICES; ++c) {
    for (int p = 0; p < PIXELS; ++p) sums[c][p] = vec4(0.0);
  }

  fetch(block, first, max(end, 1));
  for (int k = first; k < end; k += STEP) {
    barrier();
    for (int i = 0; i < next_inputs.length(); ++i) {
      inputs[SHARE(i, INPUTS)] = is_padding[i] ? vec4(0.0) : next_inputs[i];
    }
    for (int i = 0; i < next_filters.length(); ++i) filters[SHARE(i, WEIGHTS)] = next_filters[i];
    fetch(block, k + STEP, end);
    barrier();
    for (int s = 0; s < STEP; ++s) {
      vec4 values[PIXELS];
      for (int p = 0; p < PIXELS; ++p) values[p] = inputs[s * BLOCK_PIXELS + p * LANES + lane];
      for (int c = 0; c < SLICES; ++c) {
        mat4 w;
        for (int j = 0; j < 4; ++j) w[j] = filters[(4 * s + j) * BLOCK_SLICES + column + c];
        for (int p = 0; p < PIXELS; ++p) sums[c][p] += w * values[p];
      }
    }
  }

  for (int c = 0; c < SLICES; ++c) {
    for (int p = 0; p < PIXELS; ++p) {
      finish(block.x + p * LANES + lane, block.y + column + c, sums[c][p]);
    }
  }
}
