// A matrix product for groups of 128, on blocks that are staged in shared memory.
// Pixels of `depth` input slices, times weights, give pixels of output slices. The kernel's file
// defines these three, which must also take pixels and slices past the end:
vec4 inputAt(int pixel, int slice);
vec4 weightsAt(int channel, int output_slice);  // what one input channel adds to an output slice
void finish(int pixel, int output_slice, vec4 sum);

tune int PIXELS = {4, 8, 2, 1};  // of one invocation
tune int SLICES = {2, 1, 4};
tune int LANES = {16, 32, 8};    // invocations along the pixels; the rest lie along the slices
tune int STEP = {2, 4, 1};       // input slices staged at a time

const int BLOCK_PIXELS = LANES * PIXELS, BLOCK_SLICES = 128 / LANES * SLICES;
const int INPUTS = STEP * BLOCK_PIXELS, WEIGHTS = 4 * STEP * BLOCK_SLICES;
#define GEMM_GRID(pixels, slices) \
  ((pixels) + BLOCK_PIXELS - 1) / BLOCK_PIXELS * 128, ((slices) + BLOCK_SLICES - 1) / BLOCK_SLICES

// Two of each: one is filled while the other is read, so one barrier a step is enough.
shared vec4 inputs[2][INPUTS];
shared vec4 filters[2][WEIGHTS];

void multiply(int first, int end) {
  int own = int(gl_LocalInvocationID.x), lane = own % LANES, column = own / LANES * SLICES;
  ivec2 block = ivec2(gl_WorkGroupID.xy) * ivec2(BLOCK_PIXELS, BLOCK_SLICES);
  vec4 sums[SLICES][PIXELS], next_inputs[(INPUTS + 127) / 128], next_filters[(WEIGHTS + 127) / 128];
  for (int c = 0; c < SLICES; ++c) {
    for (int p = 0; p < PIXELS; ++p) sums[c][p] = vec4(0.0);
  }

  // Each round loads the next step's data, and hides the wait behind this step's arithmetic.
  for (int k = first, side = 0; k < end + STEP; k += STEP, side ^= 1) {
    for (int i = 0; i < next_inputs.length(); ++i) {
      int at = own + 128 * i, slice = k + at / BLOCK_PIXELS;
      next_inputs[i] = at < INPUTS && slice < end
          ? inputAt(block.x + at % BLOCK_PIXELS, slice) : vec4(0.0);
    }
    for (int i = 0; i < next_filters.length(); ++i) {
      int at = own + 128 * i, channel = 4 * k + at / BLOCK_SLICES;
      next_filters[i] = at < WEIGHTS && channel < 4 * end
          ? weightsAt(channel, block.y + at % BLOCK_SLICES) : vec4(0.0);
    }
    if (k > first) {
      for (int s = 0; s < STEP; ++s) {
        vec4 values[PIXELS];
        for (int p = 0; p < PIXELS; ++p) values[p] = inputs[side][s * BLOCK_PIXELS + p * LANES + lane];
        for (int c = 0; c < SLICES; ++c) {
          mat4 w;
          for (int j = 0; j < 4; ++j) w[j] = filters[side][(4 * s + j) * BLOCK_SLICES + column + c];
          for (int p = 0; p < PIXELS; ++p) sums[c][p] += w * values[p];
        }
      }
    }
    for (int i = 0; i < next_inputs.length(); ++i) {
      if (own + 128 * i < INPUTS) inputs[side ^ 1][own + 128 * i] = next_inputs[i];
    }
    for (int i = 0; i < next_filters.length(); ++i) {
      if (own + 128 * i < WEIGHTS) filters[side ^ 1][own + 128 * i] = next_filters[i];
    }
    barrier();
  }

  for (int c = 0; c < SLICES; ++c) {
    for (int p = 0; p < PIXELS; ++p) finish(block.x + p * LANES + lane, block.y + column + c, sums[c][p]);
  }
}
