/* What the runtime keeps for a communicator, a window, a file or a persistent collective. */

#ifndef TRACERA_MPI_CHANNEL_H
#define TRACERA_MPI_CHANNEL_H

#include "mpi_job.h"

/* One step of the reduction that a check makes. `peer` is a rank in MPI_COMM_WORLD. */
struct step {
  enum { SEND_CLAIM, MERGE_CLAIM, ADOPT_CLAIM } action;
  int peer;
};

struct members {
  bool is_inter;
  /* Whether this rank's group is the one of an intercommunicator that lacks the lowest member. */
  bool is_upper;
  /* `peers` is the size of the remote group, if there is one, and otherwise of the local one. */
  int rank, peers;
  /* Of both groups: how many they are, and the lowest of their ranks in MPI_COMM_WORLD. */
  int count, lowest;
};

/* It holds no pointers, so a copy outlives the communicator. */
struct channel {
  /* The same on all members. No other channel of theirs has it. */
  uint64_t id;
  /* How many checks have been started on it. */
  uint64_t checks;
  struct members members;
  int step_count;
  /* Two for each bit of a rank, and two more. */
  struct step steps[64];
};

INTERNAL void tracera_start_channels(void);
/* Sets `*channel`, to null if `comm` is not checked. Returns MPI's error if it is no communicator;
 * its handler has then been called. */
INTERNAL int tracera_channel(MPI_Comm comm, struct channel **channel);
/* The number of the next check on `channel`, which is never 0. No other check has it. */
INTERNAL uint64_t tracera_next_ticket(struct channel *channel);
/* A channel with the same members, on the heap. */
INTERNAL struct channel *tracera_copy_channel(const struct channel *channel, uint64_t id);

/* Gives the new communicator `comm` a channel. All its members must do so, with the same `id`. */
INTERNAL void tracera_open_channel(MPI_Comm comm, uint64_t id);
/* The same, for members that have no channel in common yet. They wait for each other. */
INTERNAL void tracera_agree_on_channel(MPI_Comm comm);
/* The same for the duplicate that this thread makes next, unless `id` is 0. One from MPI_Comm_idup
 * must not be touched until it is complete. */
INTERNAL void tracera_expect_duplicate(uint64_t id);

#endif
