/* Runs groups one after another. Each invocation has a stack, and gives way at each barrier. */
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 18, ENDED = -1 };
typedef void Kernel(void *tables, unsigned group, unsigned index);

static ucontext_t scheduler, *running;
static int reached; /* the line of the barrier at which an invocation gave way */
static Kernel *kernel;
static void *tables;

void wait_for_group(int line) {
  reached = line;
  swapcontext(running, &scheduler);
}

static void invoke(unsigned group, unsigned index) {
  kernel(tables, group, index);
  reached = ENDED;
}

/* Gives 0 if the invocations of a group did not all reach the same barriers. */
static int run_group(unsigned group, unsigned size, ucontext_t *contexts, char *stacks) {
  for (unsigned i = 0; i < size; ++i) {
    getcontext(&contexts[i]);
    contexts[i].uc_stack = (stack_t){.ss_sp = stacks + i * STACK_BYTES, .ss_size = STACK_BYTES};
    contexts[i].uc_link = &scheduler;
    makecontext(&contexts[i], (void (*)(void))invoke, 2, group, i);
  }
  for (int first = 0; first != ENDED;) {
    for (unsigned i = 0; i < size; ++i) {
      swapcontext(&scheduler, running = &contexts[i]);
      if (i && reached != first) return 0;
      first = reached;
    }
  }
  return 1;
}

int dispatch(Kernel *function, void *bound, unsigned groups, unsigned size, int has_barriers) {
  ucontext_t *contexts = malloc(size * sizeof *contexts);
  char *stacks = malloc((size_t)size * STACK_BYTES);
  int ok = 1;
  kernel = function, tables = bound;
  for (unsigned group = 0; ok && group < groups; ++group) {
    if (has_barriers) ok = run_group(group, size, contexts, stacks);
    else for (unsigned i = 0; i < size; ++i) invoke(group, i);
  }
  free(contexts), free(stacks);
  return ok;
}
