/* What the test apps share. Include it before a generated header, whose allocations it counts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  do { \
    if (!(condition)) { \
      fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, LAST_ERROR); \
      exit(1); \
    } \
  } while (0)
#define SAYS(text) (strstr(LAST_ERROR, text) != NULL)
#define SCENARIO(function) if (argc > 1 && !strcmp(argv[1], #function)) return function(), 0

static int costly_calls; /* allocations and uploads */
static int compilations, host_blocks;
static int calls_until_failure; /* if it is positive, that allocation fails */

static inline int must_fail(void) { return calls_until_failure > 0 && !--calls_until_failure; }
static inline void *counted_calloc(size_t count, size_t bytes) {
  ++costly_calls, (void)compilations;
  if (must_fail()) return NULL;
  ++host_blocks;
  return calloc(count, bytes);
}
static inline void counted_free(void *block) {
  if (block) --host_blocks;
  free(block);
}
#define malloc(bytes) counted_calloc(bytes, 1)
#define calloc counted_calloc
#define free counted_free
