/* Times k.h, whose sizes depend on W and H, in an ES context or on an OpenCL queue. It prints milliseconds. */
#define _POSIX_C_SOURCE 200809L
#include <time.h>

#include "any_api.h"

#ifdef OPENCL
#define FINISH() clFinish(the_queue)
#else
#define FINISH() glFinish()
#endif

enum { MOST_ENTRIES = 256, ROUNDS = 9 };
static struct { char key[64]; void *data; size_t bytes; } entries[MOST_ENTRIES];
static int entry_count;

static size_t load(void *user, const char *key, void *data, size_t capacity) {
  (void)user;
  for (int i = 0; i < entry_count; ++i) {
    if (strcmp(entries[i].key, key)) continue;
    if (entries[i].bytes <= capacity) memcpy(data, entries[i].data, entries[i].bytes);
    return entries[i].bytes;
  }
  return 0;
}

static void store(void *user, const char *key, const void *data, size_t bytes) {
  (void)user;
  if (entry_count == MOST_ENTRIES) return;
  strcpy(entries[entry_count].key, key);
  entries[entry_count].data = memcpy(malloc(bytes), data, bytes);
  entries[entry_count++].bytes = bytes;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* The least of some rounds, each until the device is idle. */
#define TIME(label, rounds, statement) \
  do { \
    double least = INFINITY; \
    for (int round = 0; round < rounds; ++round) { \
      const double start = now(); \
      statement; \
      FINISH(); \
      least = fmin(least, now() - start); \
    } \
    printf("%s\t%g\n", label, least); \
  } while (0)

int main(void) {
  const gpushade_cache cache = {load, store, NULL};
  k_params params = k_defaults();
  OPEN();
  TIME("create", 1, CHECK(MAKE(k_pipeline(), &params, &cache)));
  DESTROY();
  TIME("create from the cache", 1, CHECK(MAKE(k_pipeline(), &params, &cache)));
  TIME("first run", 1, CALL(run, &params));
  TIME("run", ROUNDS, CALL(run, &params));
  TIME("resize to the same size", ROUNDS, CALL(resize, &params));
  TIME("resize", ROUNDS, params.W ^= 1; CALL(resize, &params));
  DESTROY();
  return 0;
}
