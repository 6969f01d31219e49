/* The check before an OpenMP barrier and at the end of a parallel region, for LLVM's libomp.
 *
 * Every thread of the team makes the same calls here whatever it was about to do, so the threads
 * meet even if they disagree. */

#define _POSIX_C_SOURCE 200809L

#include "runtime.h"

#include <omp.h>
#include <stdbool.h>
#include <stdlib.h>

/* libomp reduces in a barrier for larger teams than this, and with atomics otherwise. See
 * __kmp_determine_reduction_method. */
enum { LARGEST_ATOMIC_TEAM = 4 };

/* libomp's interface for compilers. `single copyprivate` would do the same, but it counts the
 * `single` constructs that each thread has met, and in a faulty program the counts differ. */
struct ident {
  int32_t reserved, flags, reserved_2, reserved_3;
  const char *source;
};
int32_t __kmpc_global_thread_num(const struct ident *);
void __kmpc_barrier(const struct ident *, int32_t thread);
void __kmpc_copyprivate(const struct ident *, int32_t thread, size_t size, void *data,
                        void (*copy)(void *, void *), int32_t is_source);

static const struct ident here = {.flags = 2, .source = ";unknown;unknown;0;0;;"};

static void copy_pointer(void *target, void *source) { *(void **)target = *(void **)source; }

static _Noreturn void fail(const struct site *sites, int count) {
  struct record *records = tracera_allocate(count * sizeof *records);
  for (int i = 0; i < count; i++)
    tracera_describe(&records[i], i, &sites[i], NULL);
  /* If several teams fail at once, one reports and the others wait here for the end. */
  flockfile(stderr);
  fflush(stdout);
  tracera_report(MISMATCH "the threads of a team are at different calls", "thread", records, count);
  _Exit(EXIT_FAILURE);
}

/* Whether all threads of the team would meet here without the check. If they would not, one may
 * rely on running ahead, and a check could make it wait for ever. */
static bool team_meets(int colour, int count) {
  /* The initial thread of a league's team runs alone at level 0, but libomp counts the threads that
   * it keeps ready for it. After a cancellation, threads may skip barriers. */
  if (count == 1 || omp_get_level() == 0 || omp_get_cancellation())
    return false;
  return colour != REDUCE_NOWAIT || (count > LARGEST_ATOMIC_TEAM && !getenv("KMP_FORCE_REDUCTION"));
}

void check_collective_OMP(int colour, const char *name, int line, const char *warning,
                          const char *file) {
  int count = omp_get_num_threads(), me = omp_get_thread_num();
  if (!team_meets(colour, count))
    return;

  int32_t thread = __kmpc_global_thread_num(&here);
  struct site *sites = me == 0 ? tracera_allocate(count * sizeof *sites) : NULL;
  __kmpc_copyprivate(&here, thread, sizeof sites, &sites, copy_pointer, me == 0);
  sites[me] = (struct site){colour, name, line, warning, file};
  __kmpc_barrier(&here, thread);
  if (me == 0) {
    for (int i = 1; i < count; i++)
      if (sites[i].colour != colour)
        fail(sites, count);
    free(sites);
  }
  __kmpc_barrier(&here, thread);
}
