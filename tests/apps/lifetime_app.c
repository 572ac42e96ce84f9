/* Creates, resizes and destroys hops.tmpl, as k.h, under any API. The argument names the scenario to play. */
#include "any_api.h"

#ifdef OPENCL
typedef cl_mem handle;
#define IN_USE(object) cl.objects[object].memory
#define USE(object, memory) CALL(use, object, memory)
static handle new_buffer(size_t bytes) { return clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, NULL); }
static void delete_buffer(handle buffer) { CHECK(!clReleaseMemObject(buffer)); }
#elif defined(VULKAN)
#include "vk_memory.h"
typedef VkBuffer handle;
static apps_own buffers[2];
static int buffer_count;
static apps_own *own_with(handle buffer) {
  for (int i = 0; i < buffer_count; ++i) {
    if (buffers[i].memory.buffer == buffer) return &buffers[i];
  }
  return NULL;
}
#define IN_USE(object) gpushade_vk_memory_of(&vk, object).buffer
#define USE(object, buffer) CALL(use, object, own_with(buffer) ? own_with(buffer)->memory : gpushade_vk_buffer(buffer, 0, VK_WHOLE_SIZE))
static handle new_buffer(size_t bytes) { return (buffers[buffer_count++] = own_buffer(bytes)).memory.buffer; }
static void delete_buffer(handle buffer) { delete_own(*own_with(buffer)); }
#else
typedef GLuint handle;
#define IN_USE(object) gl.objects[object].name
#define USE(object, name) gpushade_gl_use(&gl, object, name)
static handle new_buffer(size_t bytes) {
  GLuint name;
  glGenBuffers(1, &name);
  glBindBuffer(GL_ARRAY_BUFFER, name);
  glBufferData(GL_ARRAY_BUFFER, (GLsizeiptr)bytes, NULL, GL_DYNAMIC_COPY);
  return name;
}
static void delete_buffer(handle buffer) {
  CHECK(glIsBuffer(buffer));
  glDeleteBuffers(1, &buffer);
}
#endif

#define PROGRAMS (3 + k_pipeline()->helper_count)
enum { MOST_CELLS = 1024 };
static const uint32_t weights[4] = {3, 5, 7, 11};
static k_params params;

static void create(const gpushade_cache *cache) {
  const uint32_t table[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 100, 200, 300, 400};
  params = k_defaults();
  compilations = 0;
  CHECK(MAKE(k_pipeline(), &params, cache));
  CALL(upload, k_OBJECT_weights, weights);
  CALL(upload, k_OBJECT_table, table);
}

static int try_resize(int width, int height) {
  k_params wanted = params;
  wanted.W = width;
  wanted.H = height;
  if (!TRY(resize, &wanted)) return 0;
  params = wanted;
  return 1;
}

/* The weights and the table are uploaded only once, by create. */
static void check_a_frame(void) {
  const uint32_t cells = (uint32_t)(params.W * params.H);
  uint32_t expected[MOST_CELLS], found[MOST_CELLS], picture[4 * MOST_CELLS], total;
  for (uint32_t i = 0; i < cells; ++i) expected[i] = i * i + 1;
  CALL(upload, k_OBJECT_src, expected);
  CALL(run, &params);
  for (int hop = 0; hop < 5; ++hop) {
    for (uint32_t i = 0; i < cells; ++i) found[i] = expected[expected[i] % cells] * weights[i & 3] + i;
    memcpy(expected, found, 4 * cells);
  }
  CALL(download, k_OBJECT_dst, memset(found, 0, sizeof found));
  CALL(download, k_OBJECT_picture, picture);
  CALL(download, k_OBJECT_total, &total);
  for (uint32_t i = 0; i < cells; ++i) CHECK(found[i] == expected[i] && picture[4 * i + 3] == 400 + expected[cells - 1 - i]);
  CHECK(total == 5 + cells);
}

static void equal_shaders_are_built_once(void) {
  create(NULL);
  CHECK(k_DISPATCHES == 7 && compilations == PROGRAMS);
  check_a_frame();
}

static void resizing(void) {
  const int sizes[][2] = {{3, 4}, {32, 31}, {1, 1}, {4, 3}};
  uint32_t picture[4 * MOST_CELLS];
  create(NULL);
  check_a_frame();
  const int objects = device_objects();
  const handle first_weights = IN_USE(k_OBJECT_weights);
  compilations = 0;
  for (int i = 0; i < 4; ++i) {
    CHECK(try_resize(sizes[i][0], sizes[i][1]));
    CALL(download, k_OBJECT_picture, picture);
    for (int j = 0; j < 4 * params.W * params.H; ++j) CHECK(picture[j] == 0);
    check_a_frame();
  }
  CHECK(try_resize(4, 3));
  CALL(download, k_OBJECT_picture, picture);
  CHECK(picture[3] && !compilations && device_objects() == objects && IN_USE(k_OBJECT_weights) == first_weights);
}

static void state_starts_again_only_if_its_size_changes(void) {
  uint32_t ages[MOST_CELLS], frames;
  create(NULL);
  check_a_frame();
  CHECK(try_resize(5, 5));
  check_a_frame();
  CALL(download, k_OBJECT_ages, ages);
  CALL(download, k_OBJECT_frames, &frames);
  CHECK(ages[0] == 21 && ages[24] == 21 && frames == 12);
}

static void failed_resizes(void) {
  int failures = 0;
  create(NULL);
  check_a_frame();
  const int objects = device_objects();
  CHECK(!try_resize(0, 5) && SAYS("out of range"));
  CHECK(!try_resize(1 << 20, 1 << 20) && SAYS("out of range"));
  for (;; ++failures) {
    uint32_t dst[12];
    calls_until_failure = failures + 1;
    const int has_resized = try_resize(9, 8);
    calls_until_failure = 0;
    CHECK(device_objects() == objects);
    if (has_resized) break;
    CALL(download, k_OBJECT_dst, dst);
    CHECK(dst[11] != 0);
    check_a_frame();
  }
  CHECK(failures >= 5);
  check_a_frame();
}

static void failed_creates(void) {
  params = k_defaults();
  for (int call = 1; calls_until_failure = call, !MAKE(k_pipeline(), &params, NULL); ++call) {
    CHECK(!calls_until_failure && !try_resize(5, 5));
    DESTROY();
    CHECK(!device_objects() && !host_blocks);
  }
  calls_until_failure = 0;
}

#ifdef VULKAN
/* Bad SPIR-V is undefined, but a driver may fail on any shader. */
static void a_shader_that_the_driver_refuses(void) {
  params = k_defaults();
  refuses_shaders = 1;
  CHECK(!MAKE(k_pipeline(), &params, NULL) && SAYS("compiling 'hop") && !device_objects());
}
#else
static void a_shader_that_the_driver_refuses(void) {
  const char *const text[] = {k_pipeline()->dispatches[0].source.pieces[0], "void main() { undeclared = 1; }"};
  gpushade_pipeline broken = *k_pipeline();
  gpushade_dispatch dispatches[k_DISPATCHES];
  broken.dispatches = (const gpushade_dispatch *)memcpy(dispatches, broken.dispatches, sizeof dispatches);
  dispatches[k_DISPATCH_paint].source.pieces = text;
  dispatches[k_DISPATCH_paint].source.count = 2;
  params = k_defaults();
  CHECK(!MAKE(&broken, &params, NULL) && SAYS("the driver refuses 'paint'") && SAYS("undeclared"));
  DESTROY();
}
#endif

static void the_apps_objects_after_a_resize(void) {
  create(NULL);
  const handle small = new_buffer(4 * 12), large = new_buffer(4 * 100);
  USE(k_OBJECT_src, large);
  USE(k_OBJECT_dst, small);
  check_a_frame();
  CHECK(try_resize(10, 10) && IN_USE(k_OBJECT_src) == large);
  CHECK(!TRY(run, &params) && SAYS("'dst' needs 400 bytes, and its buffer has 48"));
  USE(k_OBJECT_dst, 0);
  check_a_frame();
  DESTROY();
  delete_buffer(small);
  delete_buffer(large);
}

static void exchange(int a, int b) {
  const handle first = IN_USE(a), second = IN_USE(b);
  USE(a, second);
  USE(b, first);
}

static void exchanged_objects_after_a_resize(void) {
  uint32_t kept[4];
  create(NULL);
  exchange(k_OBJECT_src, k_OBJECT_dst);
  CHECK(try_resize(7, 7));
  check_a_frame();
  const handle borrowed = IN_USE(k_OBJECT_src);
  USE(k_OBJECT_dst, 0);
  CHECK(IN_USE(k_OBJECT_dst) == borrowed);
  USE(k_OBJECT_src, 0);

  exchange(k_OBJECT_weights, k_OBJECT_spare);
  CALL(upload, k_OBJECT_weights, weights);
  params.K = 8;
  CHECK(!try_resize(7, 7) && SAYS("'weights' keeps its size, but uses the memory of 'spare'"));
  CALL(download, k_OBJECT_weights, kept);
  CHECK(!memcmp(kept, weights, sizeof kept));
}

static void shared_temps(void) {
  uint32_t first[12], last[12];
  create(NULL);
  CHECK(IN_USE(k_OBJECT_a) == IN_USE(k_OBJECT_c) && IN_USE(k_OBJECT_b) == IN_USE(k_OBJECT_d));
  check_a_frame();
  CHECK(!TRY(download, k_OBJECT_a, first) && SAYS("'a' shares its memory with 'c'"));
  CALL(download, k_OBJECT_c, last);
  CALL(step, &params, 0, 0);
  CALL(download, k_OBJECT_a, first);
  const handle apart = new_buffer(sizeof first);
  USE(k_OBJECT_a, apart);
  check_a_frame();
  CALL(download, k_OBJECT_a, last);
  CHECK(first[1] == 5 * 5 + 1 && !memcmp(first, last, sizeof last));
  delete_buffer(apart);
}

typedef struct { char key[64]; uint64_t data[1 << 17]; size_t bytes; } stored;
static stored entries[8];
static int entry_count, stores;

static stored *entry_for(const char *key) {
  for (int i = 0; i < entry_count; ++i) {
    if (!strcmp(entries[i].key, key)) return &entries[i];
  }
  return NULL;
}

static size_t load(void *user, const char *key, void *data, size_t capacity) {
  const stored *entry = entry_for(key);
  CHECK(user == entries);
  if (entry && entry->bytes <= capacity) memcpy(data, entry->data, entry->bytes);
  return entry ? entry->bytes : 0;
}

static void store(void *user, const char *key, const void *data, size_t bytes) {
  stored *entry = entry_for(key) ? entry_for(key) : &entries[entry_count++];
  CHECK(user == entries && bytes <= sizeof entry->data && strspn(key, "0123456789abcdef-") == strlen(key));
  strcpy(entry->key, key);
  memcpy(entry->data, data, entry->bytes = bytes);
  ++stores;
}

static void check_a_start(int compiled, int saved) {
  const gpushade_cache cache = {load, store, entries};
  stores = 0;
  create(&cache);
#ifdef VULKAN
  /* All shaders have one entry, and only the driver knows what it takes from there. */
  CHECK(last_cache && (loaded_cache_bytes > 0) == !compiled && stores == (saved > 0));
#else
  CHECK(compilations == compiled && stores == saved);
#endif
  check_a_frame();
  DESTROY();
}

/* What an entry is after a driver's update: whole, but no longer of use. */
static void make_stale(stored *entry, uint32_t format) {
  gpushade_cache_entry *head = (gpushade_cache_entry *)entry->data;
  gpushade_cache_key key;
  memcpy(key.text, entry->key, sizeof key.text);
  memset(head + 1, 'x', 32);
  head->format ^= format;
  head->checksum = gpushade_checksum(&key, head);
}

#ifdef VULKAN
enum { DAMAGES = 4 }; /* there is no second entry, and the key has the UUID that an update changes */
#else
enum { DAMAGES = 7 };
#endif

static void cached_binaries(void) {
  check_a_start(PROGRAMS, PROGRAMS);
  check_a_start(0, 0);
  for (int damage = 0; damage < DAMAGES; ++damage) {
    stored *entry = &entries[0];
    if (damage == 0) entry->bytes -= 1;
    if (damage == 1) entry->bytes = 5;
    if (damage == 2) entry->bytes = SIZE_MAX;
    if (damage == 3) entry->data[entry->bytes / 16] ^= 1;
    if (damage == 4) memcpy(entry->data, entries[1].data, entry->bytes = entries[1].bytes);
    if (damage >= 5) make_stale(entry, damage == 6);
    check_a_start(1, 1);
  }
  check_a_start(0, 0);
}

static void a_cache_that_only_loads(void) {
  const gpushade_cache cache = {load, NULL, entries};
  create(&cache);
  check_a_frame();
}

#ifdef OPENCL
static void check_refused(int object, cl_mem memory, const char *reason) {
  uint32_t data[64] = {0};
  USE(object, memory);
  clReleaseMemObject(memory); /* the pipeline has a reference of its own */
  CHECK(!TRY(run, &params) && SAYS(reason));
  CHECK(!TRY(step, &params, k_DISPATCH_paint, 0) && SAYS(reason));
  CHECK(!TRY(upload, object, data) && SAYS(reason));
  CHECK(!TRY(download, object, data) && SAYS(reason));
  USE(object, NULL);
  check_a_frame();
}

static cl_mem new_image(cl_channel_type type, size_t width, size_t height) {
  const cl_image_format format = {CL_RGBA, type};
  cl_image_desc image;
  memset(&image, 0, sizeof image);
  image.image_type = CL_MEM_OBJECT_IMAGE2D;
  image.image_width = width;
  image.image_height = height;
  return clCreateImage(cl.context, CL_MEM_READ_WRITE, &format, &image, NULL, NULL);
}

static void the_apis_own_cases(void) {
  create(NULL);
  check_refused(k_OBJECT_dst, new_buffer(44), "'dst' needs 48 bytes, and its buffer has 44");
  check_refused(k_OBJECT_dst, new_image(CL_UNSIGNED_INT32, 4, 3), "'dst' needs a buffer");
  check_refused(k_OBJECT_picture, new_buffer(192), "'picture' needs a CL_MEM_OBJECT_IMAGE2D");
  check_refused(k_OBJECT_picture, new_image(CL_FLOAT, 4, 3), "'picture' needs the format rgba32ui");
  check_refused(k_OBJECT_picture, new_image(CL_UNSIGNED_INT32, 3, 4), "needs the size 4x3x1, and its image has 3x4x1");
  check_refused(k_OBJECT_dst, clCreateBuffer(cl.context, CL_MEM_READ_ONLY, 48, NULL, NULL), "kernels write 'dst'");
  check_refused(k_OBJECT_dst, clCreateBuffer(cl.context, CL_MEM_WRITE_ONLY, 48, NULL, NULL), "kernels read 'dst'");
  cl_context other = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);
  check_refused(k_OBJECT_dst, clCreateBuffer(other, CL_MEM_READ_WRITE, 48, NULL, NULL), "another context");
  CHECK(!TRY(use, k_OBJECTS, NULL) && SAYS("no object"));

  const cl_mem image = new_image(CL_UNSIGNED_INT32, 4, 3), input = clCreateBuffer(cl.context, CL_MEM_READ_ONLY, 99, NULL, NULL);
  USE(k_OBJECT_picture, image);
  USE(k_OBJECT_src, input);
  check_a_frame();
  DESTROY();
  CHECK(!clReleaseMemObject(image) && !clReleaseMemObject(input));
}
#elif defined(VULKAN)
/* Allocations are few, and a resize keeps none of those that it has emptied. */
static void the_apis_own_cases(void) {
  create(NULL);
  CHECK(allocations == 6); /* buffers and images of fixed sizes, the same of W and H, those of K, and staging */
  const int objects = device_objects();
  CHECK(try_resize(9, 9) && allocations == 8 && device_objects() == objects);
  check_a_frame();
}
#else
/* An app draws from an output, and so has it bound when a resize deletes it. */
static void the_apis_own_cases(void) {
  GLint texture = -1;
  create(NULL);
  glBindTexture(GL_TEXTURE_2D, IN_USE(k_OBJECT_picture));
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, IN_USE(k_OBJECT_dst));
  CHECK(try_resize(5, 5));
  glGetIntegerv(GL_TEXTURE_BINDING_2D, &texture);
  CHECK(texture == 0 && glGetError() == GL_NO_ERROR);
  check_a_frame();
}
#endif

static int play(int argc, char **argv) {
  SCENARIO(equal_shaders_are_built_once);
  SCENARIO(resizing);
  SCENARIO(state_starts_again_only_if_its_size_changes);
  SCENARIO(failed_resizes);
  SCENARIO(failed_creates);
  SCENARIO(a_shader_that_the_driver_refuses);
  SCENARIO(the_apps_objects_after_a_resize);
  SCENARIO(exchanged_objects_after_a_resize);
  SCENARIO(shared_temps);
  SCENARIO(cached_binaries);
  SCENARIO(a_cache_that_only_loads);
  SCENARIO(the_apis_own_cases);
  if (argc < 2 || strcmp(argv[1], "no_binary_formats")) return 2;
  for (int start = 0; start < 2; ++start) check_a_start(PROGRAMS, 0);
  return 0;
}

int main(int argc, char **argv) {
  OPEN();
  const int status = play(argc, argv);
  DESTROY();
  CHECK(device_objects() == 0 && host_blocks == 0);
  return status;
}
