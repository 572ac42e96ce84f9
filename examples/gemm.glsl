// A matrix product on blocks that are staged in shared memory: pixels of input slices, times
// weights, give pixels of output slices. The kernel's file defines these five functions, which
// must also take pixels and output slices past the end.
int depth();  // the number of input slices
vec4 inputAt(int pixel, int slice, out bool is_padding);
vec4 weightsAt(int channel, int output_slice);  // what one input channel adds to an output slice
vec4 biasAt(int output_slice);
void finish(int pixel, int output_slice, vec4 sum);

tune int GROUP = {128, 256, 64};
tune int LANES = {16, 32, 8};    // of the group lie along the pixels, and the rest along the slices
tune int PIXELS = {4, 8, 2, 1};  // for one invocation
tune int SLICES = {2, 1, 4};
tune int STEP = {2, 4, 1, 8};    // input slices staged at a time

const int BLOCK_PIXELS = LANES * PIXELS, BLOCK_SLICES = GROUP / LANES * SLICES;
const int INPUTS = STEP * BLOCK_PIXELS, WEIGHTS = 4 * STEP * BLOCK_SLICES;
#define ROUNDED_UP(n, by) (((n) + (by) - 1) / (by))
#define BLOCKS(pixels, slices) (ROUNDED_UP(pixels, BLOCK_PIXELS) * ROUNDED_UP(slices, BLOCK_SLICES))

// An invocation's pixels are LANES apart in the picture, so that the group's stores coalesce. Here
// they lie in runs, one channel after another, so that one wide read fetches a run.
const int RUN = min(PIXELS, 4);
shared float inputs[4 * INPUTS];
shared vec4 filters[WEIGHTS];

// This invocation's share of the next step, which loads while the current one is computed.
vec4 next_inputs[ROUNDED_UP(INPUTS, GROUP)], next_filters[ROUNDED_UP(WEIGHTS, GROUP)];
bool is_padding[ROUNDED_UP(INPUTS, GROUP)];
#define SHARE(i, count, by) int((gl_LocalInvocationID.x + uint(GROUP * i)) % uint(count) / uint(by))

void fetch(ivec2 block, int first) {
  bool may_overrun = depth() % STEP > 0;
  for (int i = 0; i < next_inputs.length(); ++i) {
    int p = SHARE(i, BLOCK_PIXELS, RUN * LANES) * RUN + SHARE(i, RUN, 1);
    int slice = first + SHARE(i, INPUTS, BLOCK_PIXELS);
    bool is_past = may_overrun && slice >= depth();
    next_inputs[i] = inputAt(block.x + p * LANES + SHARE(i, RUN * LANES, RUN),
                             is_past ? first : slice, is_padding[i]);
    is_padding[i] = is_padding[i] || is_past;
  }
  for (int i = 0; i < next_filters.length(); ++i) {
    int channel = 4 * first + SHARE(i, WEIGHTS, BLOCK_SLICES);
    next_filters[i] = weightsAt(may_overrun ? min(channel, 4 * depth() - 1) : channel,
                                block.y + SHARE(i, BLOCK_SLICES, 1));
  }
}

void stage() {
  for (int i = 0; i < next_inputs.length(); ++i) {
    int at = 4 * BLOCK_PIXELS * SHARE(i, INPUTS, BLOCK_PIXELS) + SHARE(i, BLOCK_PIXELS, 1);
    vec4 value = is_padding[i] ? vec4(0.0) : next_inputs[i];
    for (int j = 0; j < 4; ++j) inputs[at + j * BLOCK_PIXELS] = value[j];
  }
  for (int i = 0; i < next_filters.length(); ++i) filters[SHARE(i, WEIGHTS, 1)] = next_filters[i];
}

// Computes one of the BLOCKS of an output of so many slices, over one part of the depth.
void multiply(uint number, int slices, int part, int parts) {
  uint across = uint(ROUNDED_UP(slices, BLOCK_SLICES));
  ivec2 block = ivec2(number / across, number % across) * ivec2(BLOCK_PIXELS, BLOCK_SLICES);
  // Neighbouring invocations read the same pixels, which shared memory serves twice as fast.
  uint own = gl_LocalInvocationID.x;
  int lane = int(own / 2u % uint(LANES));
  int column = int(own / uint(2 * LANES) * 2u + own % 2u) * SLICES;
  vec4 sums[SLICES][PIXELS];
  for (int c = 0; c < SLICES; ++c) {
    for (int p = 0; p < PIXELS; ++p) sums[c][p] = vec4(0.0);
  }

  int steps = ROUNDED_UP(depth(), STEP);
  int first = steps * part / parts, end = steps * (part + 1) / parts;
  fetch(block, first * STEP);
  for (int i = first; i < end; ++i) {
    barrier();
    stage();
    fetch(block, min(i + 1, end - 1) * STEP);
    barrier();
    for (int k = 0; k < 4 * STEP; ++k) {
      vec4 w[SLICES];
      for (int c = 0; c < SLICES; ++c) w[c] = filters[k * BLOCK_SLICES + column + c];
      for (int p = 0; p < PIXELS; ++p) {
        float value = inputs[k * BLOCK_PIXELS + (p / RUN * LANES + lane) * RUN + p % RUN];
        for (int c = 0; c < SLICES; ++c) sums[c][p] += w[c] * value;
      }
    }
  }

  for (int c = 0; c < SLICES; ++c) {
    vec4 offset = biasAt(block.y + column + c);
    for (int p = 0; p < PIXELS; ++p) {
      finish(block.x + p * LANES + lane, block.y + column + c, sums[c][p] + offset);
    }
  }
}
