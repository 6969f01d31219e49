/* What instrumented code calls.
 *
 * Every check gets the collective's colour, its name, its line (-1 without debug info), the
 * compiler's warning about it (empty if there is none) and its file.
 *
 * Each file of the runtime has a header of its name, and uses only those before it in this list:
 * report, mpi_job, mpi_table, mpi_roll_call, mpi_channel, mpi_signature, mpi_claim, mpi_failure,
 * mpi_check, mpi_requests, mpi_deadlock. The other files take the place of MPI's calls, or are called
 * by the program, and nothing in the runtime uses them. */

#ifndef TRACERA_RUNTIME_H
#define TRACERA_RUNTIME_H

#include <stdint.h>

#define INTERNAL __attribute__((visibility("hidden")))

/* The colours are those of src/collectives/catalog.rs. */
enum {
  LEAVING = 0,
  NON_BLOCKING = 100,
  PERSISTENT = 150,
  START = 198,
  FIRST_OPENMP = 200,
  REDUCE_NOWAIT = 203
};

enum way { FINALIZE, EXIT, ABORT };

void check_collective_MPI(int colour, const char *name, int line, const char *warning,
                          const char *file, uintptr_t comm);
void check_collective_OMP(int colour, const char *name, int line, const char *warning,
                          const char *file);
void check_collective_return(int colour, const char *name, int line, const char *warning,
                             const char *file, int way, int status);
/* The thread enters a region that one thread runs at a time or, if `step` is -1, leaves it. */
void check_collective_exclusive(int colour, const char *name, int line, const char *warning,
                                const char *file, int step);
/* The thread has just come out of __kmpc_cancel_barrier. */
void check_collective_passed(int colour, const char *name, int line, const char *warning,
                             const char *file);
/* The test of MPI that follows is repeated until it succeeds, and nothing else happens meanwhile. */
void check_collective_spin(int colour, const char *name, int line, const char *warning,
                           const char *file);

/* The warnings of the analysis at link time, ended by a null. tracera-cc defines it. */
INTERNAL extern const char *const tracera_warnings[];

#endif
