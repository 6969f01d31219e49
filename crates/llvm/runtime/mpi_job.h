/* What all MPI files of the runtime share. They call MPI only through its PMPI_ names.
 *
 * The runtime must not change a correct program. So it raises no error that the program's own call
 * would not raise, sends nothing to a process that may lack the runtime, and makes a rank wait only
 * where MPI is allowed to. */

#ifndef TRACERA_MPI_JOB_H
#define TRACERA_MPI_JOB_H

#include "report.h"

#include <mpi.h>
#include <stdbool.h>

/* Open MPI 5 has these parts of MPI 4, though it calls itself 3.1. */
#if MPI_VERSION >= 4 || (defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION >= 5)
#define HAS_PERSISTENT_COLLECTIVES 1
#else
#define HAS_PERSISTENT_COLLECTIVES 0
#endif
#define HAS_LARGE_COUNTS (MPI_VERSION >= 4)

/* The tags of the runtime's own messages. */
enum { CLAIM_TAG, RECORD_TAG };

struct job {
  /* From the end of MPI_Init to the check in MPI_Finalize, if all ranks have the runtime. */
  _Atomic bool is_running;
  /* Whether MPI_Init went through the runtime. */
  bool is_initialised;
  /* Whether several threads may be in MPI at once. */
  bool is_threaded;
  int rank, size;
  /* A copy of MPI_COMM_WORLD for the runtime's own messages. */
  MPI_Comm side;
  /* Counts the checks and requests that the rank has started or completed. Guarded by the lock. */
  uint64_t moves;
};
INTERNAL extern struct job tracera_job;

/* The lock is recursive, since MPI may run a handler of the program's while it is held. */
INTERNAL void tracera_lock(void);
INTERNAL void tracera_unlock(void);
INTERNAL void tracera_nap(double seconds);
/* Ends the job, since the variable `name` does not hold `expected`. */
INTERNAL void tracera_refuse_setting(const char *name, const char *expected);
/* The site of a call, with the place that check_collective_MPI has just given for it, if it has. */
INTERNAL struct site tracera_site(int colour, const char *name, void *caller);

/* The finaliser of SplitMix64. */
static inline uint64_t tracera_mix(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

#endif
