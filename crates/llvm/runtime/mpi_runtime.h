/* What the MPI files of the runtime share. They call MPI only through its PMPI_ names. */

#ifndef TRACERA_MPI_RUNTIME_H
#define TRACERA_MPI_RUNTIME_H

#include "runtime.h"

#include <mpi.h>
#include <stdbool.h>

/* The colour of leaving without MPI_Finalize, which matches no call but another such exit. */
enum { QUITTING = FIRST_OPENMP - 1 };

struct job {
  /* From the end of MPI_Init to the check before MPI_Finalize. */
  _Atomic bool is_running;
  /* Whether several threads may be in MPI at once. */
  bool is_threaded;
  int rank, size;
  /* A copy of MPI_COMM_WORLD for the runtime's own messages. */
  MPI_Comm side;
};
INTERNAL extern struct job tracera_job;

/* A rank's stay in a call that cannot go on without other ranks. */
struct wait {
  struct site site;
  MPI_Comm comm;
  /* The exit status, if the rank is leaving. */
  int status;
  /* Whether it waits for a check. Otherwise it waits for data, which may be on its way. */
  bool is_for_check;
  unsigned polls;
  double start;
};

/* mpi_check.c */

/* Stands in for check_collective_MPI, unless that has just been called for this collective. */
INTERNAL void tracera_check_once(int colour, const char *name, MPI_Comm comm);
/* Makes `request`, which a non-blocking collective has just returned, wait for its check. */
INTERNAL void tracera_attach(MPI_Request request);
/* Whether the check of `request` is unfinished. If so, `wait`, unless null, is made to name it. */
INTERNAL bool tracera_is_held(MPI_Request request, struct wait *wait);
/* Finishes the checks that can be finished, and ends the job if one has failed. */
INTERNAL void tracera_poll_checks(void);
/* To be called each time that a wait finds that it must go on. */
INTERNAL void tracera_keep_waiting(struct wait *wait);
INTERNAL void tracera_lock(void);
INTERNAL void tracera_unlock(void);

/* mpi_deadlock.c */

INTERNAL void tracera_start_watch(void);
/* The caller holds the lock. */
INTERNAL void tracera_watch(const struct wait *wait, double now);
/* To be called by all ranks together. */
INTERNAL void tracera_stop_watch(void);

/* mpi_failure.c */

/* Reports what each member of `among` reached, and ends the job. Each member should call it. */
INTERNAL _Noreturn void tracera_fail(const char *headline, const struct wait *wait, MPI_Comm among);

#endif
