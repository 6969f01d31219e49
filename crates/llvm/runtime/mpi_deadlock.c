/* Finds ranks that wait for each other in different places.
 *
 * A check sees a mismatch only if all members of its communicator reach one. If some wait on
 * another communicator, or for a message, no check finishes. So a rank that has waited for a while
 * joins a round: a reduction over all ranks, which finishes only when all have been waiting. If no
 * rank has moved for several rounds, none ever will.
 *
 * That is certain when all wait for checks. A rank that waits for data may be in a long transfer,
 * and one with threads may be freed by another thread, so then the job gets more time. */

#include "mpi_runtime.h"

#include <stdlib.h>

/* The least time between rounds, in seconds. */
static const double ROUND = 0.1;
/* The rounds without a move that prove a deadlock among checks. */
enum { PROOF = 5 };
static const char PATIENCE_VARIABLE[] = "TRACERA_COLLECTIVES_PATIENCE";

/* What a rank says in a round. The round's result is the maximum of each. */
enum { HAS_MOVED, IS_UNCERTAIN, IS_AT_WARNING, VOTES };

/* The seconds without a move after which an uncertain deadlock counts; 0 for never. */
static double patience = 5;
static MPI_Request round_request = MPI_REQUEST_NULL;
static int votes[VOTES], result[VOTES];
static long rounds_joined, still_rounds;
static double last_round_end;
/* The start of the wait in which this rank last voted. */
static double voted_in;

void tracera_start_watch(void) {
  const char *text = getenv(PATIENCE_VARIABLE);
  if (text) {
    char *end;
    patience = strtod(text, &end);
    if (end == text || *end || !(patience >= 0)) {
      fprintf(stderr, "tracera: error: %s is \"%s\", not a number of seconds\n", PATIENCE_VARIABLE,
              text);
      PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
  }
  /* All ranks must come to the same verdict. */
  PMPI_Bcast(&patience, 1, MPI_DOUBLE, 0, tracera_job.side);
}

static void join_round(void) {
  PMPI_Iallreduce(votes, result, VOTES, MPI_INT, MPI_MAX, tracera_job.side, &round_request);
  rounds_joined++;
}

static bool is_deadlock(void) {
  if (still_rounds < PROOF)
    return false;
  return !result[IS_UNCERTAIN] ||
         (result[IS_AT_WARNING] && patience > 0 && still_rounds * ROUND >= patience);
}

void tracera_watch(const struct wait *wait, double now) {
  if (now - wait->start < ROUND)
    return;
  if (round_request != MPI_REQUEST_NULL) {
    int is_done;
    PMPI_Test(&round_request, &is_done, MPI_STATUS_IGNORE);
    if (!is_done)
      return;
    last_round_end = now;
    still_rounds = result[HAS_MOVED] ? 0 : still_rounds + 1;
    if (is_deadlock())
      tracera_fail("every rank is waiting for another", wait, MPI_COMM_WORLD);
  } else if (now - last_round_end >= ROUND) {
    votes[HAS_MOVED] = wait->start != voted_in;
    votes[IS_UNCERTAIN] = !wait->is_for_check || tracera_job.is_threaded;
    votes[IS_AT_WARNING] = wait->site.warning && *wait->site.warning;
    voted_in = wait->start;
    join_round();
  }
}

/* A collective cannot be cancelled, so a round that some ranks have joined must be finished. */
void tracera_stop_watch(void) {
  long most;
  PMPI_Allreduce(&rounds_joined, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  PMPI_Wait(&round_request, MPI_STATUS_IGNORE);
  while (rounds_joined < most) {
    join_round();
    PMPI_Wait(&round_request, MPI_STATUS_IGNORE);
  }
}
