/* Ends the job with a report. */

#ifndef TRACERA_MPI_FAILURE_H
#define TRACERA_MPI_FAILURE_H

#include "mpi_claim.h"

/* The colour of leaving without MPI_Finalize, which matches no call but another such exit. */
enum { QUITTING = FIRST_OPENMP - 1 };

/* A call that a rank has reached. */
struct call {
  struct site site;
  /* What it is called on: "a communicator", "a window" or "a file". Null if the report omits it. */
  const char *kind;
  /* The communicator's name, if it has one. */
  char name[MPI_MAX_OBJECT_NAME];
  struct members members;
  struct summary summary;
  /* The exit status, if the rank is leaving. */
  int status;
};

/* The site of `call` must have been traced, unless this thread is still in it. */
INTERNAL void tracera_describe_call(struct record *record, const struct call *call,
                                    enum mismatch mismatch);
/* Reports what each member of the call's communicator reached, and ends the job. Each member
 * should call it. */
INTERNAL _Noreturn void tracera_fail(const struct call *call, enum mismatch mismatch);
/* The same for all ranks, which wait for each other. */
INTERNAL _Noreturn void tracera_fail_deadlock(const struct call *call);

#endif
