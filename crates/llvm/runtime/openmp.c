/* The check before an OpenMP barrier and at the end of a parallel region, for LLVM's libomp.
 *
 * Every thread of the team makes the same calls here whatever it was about to do, so the threads
 * meet even if they disagree. Cancellation does not change that: no barrier of libomp's lets a thread
 * go early, and clang sends one that cancels its region through a barrier too. */

#define _GNU_SOURCE

#include "report.h"

#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libomp reduces in a barrier for larger teams than this, and with atomics otherwise. See
 * __kmp_determine_reduction_method. */
enum { LARGEST_ATOMIC_TEAM = 4 };
/* How deep parallel regions may nest for their critical regions to be followed. */
enum { MAX_LEVELS = 8 };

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

/* For each level of parallelism, the critical and ordered regions that this thread is in, and the
 * outermost of them. */
static _Thread_local struct exclusive {
  int depth, line;
  const char *name, *file;
} exclusives[MAX_LEVELS];

void check_collective_exclusive(int colour, const char *name, int line, const char *warning,
                                const char *file, int step) {
  (void)colour, (void)warning;
  int level = omp_get_level();
  if (level >= MAX_LEVELS)
    return;
  if (exclusives[level].depth == 0)
    exclusives[level] = (struct exclusive){0, line, name, file};
  exclusives[level].depth += step;
}

static _Noreturn void end_with_threads(const char *headline, struct record *records, int count) {
  /* If several teams fail at once, one reports and the others wait here for the end. */
  flockfile(stderr);
  fflush(stdout);
  tracera_report(headline, "thread", records, count);
  _Exit(EXIT_FAILURE);
}

static _Noreturn void fail_alone(struct site *site, const struct exclusive *region) {
  struct record record;
  tracera_trace(site);
  tracera_describe(&record, omp_get_thread_num(), site, NULL);
  tracera_append_text(record.what, sizeof record.what, ", inside the %s region at %s:%d",
                      region->name, region->file, region->line);
  end_with_threads(MISMATCH "a thread waits for its team in a region that keeps the others out",
                   &record, 1);
}

static void copy_pointer(void *target, void *source) { *(void **)target = *(void **)source; }

/* All threads of the team call it. */
static _Noreturn void fail_together(struct site *site, int32_t thread) {
  int count = omp_get_num_threads(), me = omp_get_thread_num();
  struct record *records = me == 0 ? tracera_allocate(count * sizeof *records) : NULL;
  __kmpc_copyprivate(&here, thread, sizeof records, &records, copy_pointer, me == 0);
  tracera_trace(site);
  tracera_describe(&records[me], me, site, NULL);
  __kmpc_barrier(&here, thread);
  end_with_threads(MISMATCH "the threads of a team are at different calls", records, count);
}

/* What a thread brings to a check. All end up with the flag of thread 0, which is only ever set. */
struct meeting {
  int colour;
  _Atomic bool *has_mismatch;
};

/* Runs in each thread but the first, between the two barriers of __kmpc_copyprivate. */
static void compare_with_first(void *own, void *first) {
  struct meeting *ours = own, *theirs = first;
  ours->has_mismatch = theirs->has_mismatch;
  if (ours->colour != theirs->colour)
    *ours->has_mismatch = true;
}

/* Whether all threads of the team would meet here without the check. If they would not, one may
 * rely on running ahead, and a check could make it wait for ever. */
static bool team_meets(int colour, int count, int level) {
  /* The initial thread of a league's team runs alone at level 0, but libomp counts the threads that
   * it keeps ready for it. */
  if (count == 1 || level == 0)
    return false;
  return colour != REDUCE_NOWAIT || (count > LARGEST_ATOMIC_TEAM && !getenv("KMP_FORCE_REDUCTION"));
}

void check_collective_OMP(int colour, const char *name, int line, const char *warning,
                          const char *file) {
  static _Thread_local _Atomic bool has_mismatch;
  int level = omp_get_level();
  if (!team_meets(colour, omp_get_num_threads(), level))
    return;
  struct site site = {colour, name, line, warning, file, .callers = {CALLER}};
  if (level < MAX_LEVELS && exclusives[level].depth > 0)
    fail_alone(&site, &exclusives[level]);

  int32_t thread = __kmpc_global_thread_num(&here);
  /* A barrier that can be cancelled is then followed by more, so it matches no other kind. */
  bool may_cancel = omp_get_cancellation() && !strcmp(name, "__kmpc_cancel_barrier");
  struct meeting meeting = {may_cancel ? -colour : colour, &has_mismatch};
  __kmpc_copyprivate(&here, thread, sizeof meeting, &meeting, compare_with_first,
                     omp_get_thread_num() == 0);
  if (*meeting.has_mismatch)
    fail_together(&site, thread);
}

/* __kmpc_cancel_barrier looks for a cancellation after its barrier, and if it finds one makes a second.
 * A thread that ran ahead and cancelled would send only the slower ones there, and the team's barriers
 * would then be out of step with its checks. So none goes on until all have looked. */
void check_collective_passed(int colour, const char *name, int line, const char *warning,
                             const char *file) {
  (void)name, (void)line, (void)warning, (void)file;
  if (omp_get_cancellation() && team_meets(colour, omp_get_num_threads(), omp_get_level()))
    __kmpc_barrier(&here, __kmpc_global_thread_num(&here));
}
