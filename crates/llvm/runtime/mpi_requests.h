/* What the program's requests stand for. The caller holds the lock. */

#ifndef TRACERA_MPI_REQUESTS_H
#define TRACERA_MPI_REQUESTS_H

#include "mpi_check.h"
#include "mpi_table.h"

/* A send or a receive. Its ranks are those of its communicator; a receive may have wildcards. */
struct envelope {
  /* The id of the communicator's channel, or 0 if a process of another job may take part. */
  uint64_t channel;
  int source, target, tag;
  uint64_t bytes;
};

struct request {
  enum role { SENDS, RECEIVES, COLLECTIVE, FILE_COLLECTIVE } role;
  bool is_persistent;
  /* Whether it has been started, and the program has not been seen to complete it. */
  bool is_active;
  struct envelope envelope;
  /* For a collective: its check, when the program first found it held, and whether the hold is over. */
  uint64_t ticket;
  double held_since;
  bool is_released;
  /* For MPI_Comm_idup: the id of the parent's channel. */
  uint64_t parent;
  /* For a persistent collective: where its starts are checked. Null if they are not. */
  struct channel *starts;
  char *comm_name;
};

/* The `struct request` of each handle. */
INTERNAL extern struct table tracera_requests;

/* The envelope of a message that MPI has accepted. */
INTERNAL struct envelope tracera_envelope(enum role role, int peer, int tag, MPI_Comm comm);
/* Records a request that MPI has just made. It takes over `starts` and `comm_name`. */
INTERNAL void tracera_track(MPI_Request handle, struct request request);
INTERNAL void tracera_forget(MPI_Request handle);
/* Records that MPI has just started the persistent request `handle`, and checks that if need be. */
INTERNAL void tracera_note_start(MPI_Request handle, const struct site *site);
/* Records that the program has completed `handle`, which stays if it is persistent. */
INTERNAL void tracera_note_end(MPI_Request handle);
/* Whether the program must not complete `handle` yet, since its check is unfinished. */
INTERNAL bool tracera_is_held(MPI_Request handle);

enum progress { ENDED, UNDER_WAY, OPAQUE_PROGRESS };
/* Looks at a request without completing it. One that is opaque may need a test to advance. */
INTERNAL enum progress tracera_look_at(MPI_Request handle);
/* Whether an MPI_Comm_idup of the communicator of `channel` is under way. */
INTERNAL bool tracera_is_duplicating(const struct channel *channel);

#endif
