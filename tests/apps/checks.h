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
#define malloc(...) (++costly_calls, malloc(__VA_ARGS__))
#define calloc(...) (++costly_calls, calloc(__VA_ARGS__))
