/* Waiting for other ranks, in a way that lets a deadlock be seen. The caller holds no lock. */

#ifndef TRACERA_MPI_DEADLOCK_H
#define TRACERA_MPI_DEADLOCK_H

#include "mpi_requests.h"

/* A rank's stay in a call that cannot go on without other ranks. It waits for one of three things. */
struct wait {
  const char *name;
  void *caller;
  /* A check. */
  uint64_t ticket;
  /* Some or all of these requests. */
  int count;
  const MPI_Request *requests;
  /* The arrival of a message, if `probes`. */
  bool probes;
  int source, tag;
  MPI_Comm comm;
  /* Whether the wait is a loop of the program's, which may end for reasons of its own. */
  bool may_give_up;

  unsigned polls;
  double start;
};

INTERNAL void tracera_start_watch(void);
/* To be called each time that a wait finds that it must go on. */
INTERNAL void tracera_keep_waiting(struct wait *wait);
/* To be called each time that the program tests for something in vain. `test` says for what. */
INTERNAL void tracera_test_failed(const struct wait *test, bool may_give_up);
/* Waits for an awaited check. It gives up after `seconds`, unless 0, and then returns false. */
INTERNAL bool tracera_await_check(uint64_t ticket, double seconds);
/* To be called by all ranks together. */
INTERNAL void tracera_stop_watch(void);

#endif
