/* Finds ranks that wait for each other in different places.
 *
 * A check sees a mismatch only if all members of its communicator reach one. If some wait on
 * another communicator, or for a message, no check finishes. So a rank that has waited for a while
 * joins a round: a reduction over all ranks, which finishes only when all have been waiting.
 *
 * If all wait for checks and none has moved for several rounds, none ever will, and the job is ended.
 * A rank that waits for data may be in a long transfer or hear from another job, and one with threads
 * may be freed by another thread. Such a deadlock is uncertain. It is reported, in a round that
 * gathers the ranks' places, and the job goes on unless the user has asked otherwise. */

#include "mpi_runtime.h"

#include <stdlib.h>
#include <string.h>

/* The least time between rounds, in seconds. */
static const double ROUND = 0.1;
/* The rounds without a move that prove a deadlock among checks. */
enum { PROOF = 5 };
static const char PATIENCE_VARIABLE[] = "TRACERA_COLLECTIVES_PATIENCE";
static const char UNCERTAIN_VARIABLE[] = "TRACERA_COLLECTIVES_UNCERTAIN";

/* What a rank says in a round. The round's result is the maximum of each. */
enum { HAS_MOVED, IS_UNCERTAIN, IS_AT_COLLECTIVE, VOTES };
enum verdict { GO_ON, REPORT, END };

static struct {
  /* The seconds without a move after which an uncertain deadlock counts; 0 for never. */
  double patience;
  bool ends_if_uncertain;
} settings = {.patience = 5};

static MPI_Request round_request = MPI_REQUEST_NULL;
static int votes[VOTES], tally[VOTES];
static long rounds_joined, still_rounds;
static double last_round_end;
/* The start of the wait in which this rank last voted. */
static double voted_in;
/* Whether the next or current round is the one that gathers, and whether this stall has had one. */
static bool gathers, is_reported;
static struct record own_record, *gathered;

void tracera_start_watch(void) {
  const char *text = getenv(PATIENCE_VARIABLE);
  if (text) {
    char *end;
    settings.patience = strtod(text, &end);
    if (end == text || *end || !(settings.patience >= 0))
      tracera_refuse_setting(PATIENCE_VARIABLE, "a number of seconds");
  }
  if ((text = getenv(UNCERTAIN_VARIABLE)) && *text) {
    settings.ends_if_uncertain = !strcmp(text, "abort");
    if (!settings.ends_if_uncertain && strcmp(text, "report"))
      tracera_refuse_setting(UNCERTAIN_VARIABLE, "\"report\" or \"abort\"");
  }
  /* All ranks must come to the same verdict. */
  PMPI_Bcast(&settings, sizeof settings, MPI_BYTE, 0, tracera_job.side);
}

static void join_round(void) {
  rounds_joined++;
  if (!gathers) {
    PMPI_Iallreduce(votes, tally, VOTES, MPI_INT, MPI_MAX, tracera_job.side, &round_request);
    return;
  }
  if (tracera_job.rank == 0 && !gathered)
    gathered = tracera_allocate(tracera_job.size * sizeof *gathered);
  PMPI_Igather(&own_record, sizeof own_record, MPI_BYTE, gathered, sizeof own_record, MPI_BYTE, 0,
               tracera_job.side, &round_request);
}

/* Takes in the round that has just finished. Every rank comes to the same verdict, so all agree on
 * the kind of the next round. */
static enum verdict close_round(void) {
  if (gathers) {
    gathers = false;
    return REPORT;
  }
  still_rounds = tally[HAS_MOVED] ? 0 : still_rounds + 1;
  is_reported &= still_rounds > 0;
  if (still_rounds < PROOF)
    return GO_ON;
  if (!tally[IS_UNCERTAIN])
    return END;
  if (!tally[IS_AT_COLLECTIVE] || settings.patience == 0 || still_rounds * ROUND < settings.patience)
    return GO_ON;
  if (settings.ends_if_uncertain)
    return END;
  gathers = !is_reported;
  is_reported = true;
  return GO_ON;
}

static void report_stall(void) {
  char headline[256];
  snprintf(headline, sizeof headline,
           "warning: possible deadlock: no rank has moved for %g seconds; the job goes on "
           "(%s=abort would end it)",
           settings.patience, UNCERTAIN_VARIABLE);
  tracera_report(headline, "rank", gathered, tracera_job.size);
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
    enum verdict verdict = close_round();
    if (verdict == END)
      tracera_fail_deadlock(&wait->call);
    if (verdict == REPORT && tracera_job.rank == 0 && wait->start == voted_in)
      report_stall();
  } else if (now - last_round_end >= ROUND) {
    if (gathers) {
      tracera_describe_call(&own_record, &wait->call, OTHER_CALL);
    } else {
      votes[HAS_MOVED] = wait->start != voted_in;
      votes[IS_UNCERTAIN] = !wait->is_for_check || tracera_job.is_threaded;
      votes[IS_AT_COLLECTIVE] = wait->call.comm != MPI_COMM_NULL;
      voted_in = wait->start;
    }
    join_round();
  }
}

/* A collective cannot be cancelled, so a round that some ranks have joined must be finished. */
void tracera_stop_watch(void) {
  long most;
  PMPI_Allreduce(&rounds_joined, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  while (round_request != MPI_REQUEST_NULL || rounds_joined < most) {
    if (round_request == MPI_REQUEST_NULL)
      join_round();
    PMPI_Wait(&round_request, MPI_STATUS_IGNORE);
    close_round();
  }
  free(gathered);
}
