/* Finds ranks that wait for each other in different places.
 *
 * A check sees a mismatch only if all members of its communicator reach one. If some wait on
 * another communicator, or for a message, no check finishes. So a rank that has waited for a while
 * joins a round: a reduction over all ranks, which finishes only when all have been waiting.
 *
 * In a round each rank says whether it has moved, and which sends and receives it has open. If none
 * has moved for several rounds, and nothing that one waits for has a match, none ever will: the job is
 * ended. A deadlock is uncertain if a transfer may be under way, or if another job, another thread or
 * the program's own loop may end a wait. It is then reported, in a round that gathers the ranks'
 * places, and the job goes on unless the user has asked otherwise. */

#include "mpi_deadlock.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The least time between rounds, in seconds. */
static const double ROUND = 0.1;
/* The rounds without a move that prove a deadlock. A message of the program's may be the first
 * between its two ranks, and so gets time for a connection to be made. */
enum { PROOF_FOR_CHECKS = 5, PROOF_FOR_MESSAGES = 20 };
/* Some sends and receives are not seen, such as buffered ones. So an open request also gets the time
 * that its data would take at this many bytes a second. */
static const double SLOWEST_TRANSFER = 1e7;
/* A wait that has polled this often gives up the processor between polls. */
enum { EAGER_POLLS = 64 };
/* A program that tests less often than once in this many seconds has other work to do. */
static const double SPIN_GAP = 5e-6;
static const char PATIENCE_VARIABLE[] = "TRACERA_COLLECTIVES_PATIENCE";
static const char UNCERTAIN_VARIABLE[] = "TRACERA_COLLECTIVES_UNCERTAIN";

enum { HAS_MOVED = 1, IS_UNCERTAIN = 2, IS_AT_COLLECTIVE = 4, AWAITS_MESSAGE = 8 };
enum { SET_WORDS = 128 };

/* What a rank says in a round. The round's result is the union. */
struct vote {
  uint64_t flags;
  /* The bytes in the rank's open requests, of which only the highest bit of the union counts. */
  uint64_t bytes;
  /* Sets of envelopes by their hashes, for sends and for receives. Two that share a bit may seem to
   * match, which errs on the safe side. */
  uint64_t open[2][SET_WORDS], awaited[2][SET_WORDS];
};

enum verdict { GO_ON, REPORT, END };

static struct {
  /* The seconds without a move after which an uncertain deadlock counts; 0 for never. */
  double patience;
  bool ends_if_uncertain;
} settings = {.patience = 5};

static MPI_Request round_request = MPI_REQUEST_NULL;
static struct vote vote, tally;
static long rounds_joined, still_rounds, hopeless_rounds;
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

static void add_to_set(uint64_t *set, const struct envelope *envelope, int source, int tag) {
  uint64_t ranks = (uint64_t)(uint32_t)source << 32 | (uint32_t)envelope->target;
  uint64_t bit = tracera_mix(tracera_mix(envelope->channel + ranks) + tag) % (64 * SET_WORDS);
  set[bit / 64] |= (uint64_t)1 << bit % 64;
}

/* A send is entered as each receive that could take it. */
static void add_envelope(uint64_t sets[2][SET_WORDS], enum role role, const struct envelope *envelope) {
  for (int wildcards = 0; wildcards < (role == SENDS ? 4 : 1); wildcards++)
    add_to_set(sets[role], envelope, wildcards & 1 ? MPI_ANY_SOURCE : envelope->source,
               wildcards & 2 ? MPI_ANY_TAG : envelope->tag);
}

static void vote_on_request(MPI_Request handle) {
  const struct request *request = tracera_find(&tracera_requests, KEY(handle));
  if (tracera_is_held(handle)) {
    vote.flags |= IS_UNCERTAIN | IS_AT_COLLECTIVE;
  } else if (tracera_look_at(handle) == ENDED) {
    return;
  } else if (!request) {
    vote.flags |= IS_UNCERTAIN;
  } else if (request->role >= COLLECTIVE) {
    /* Once all members have started it, it is only slow. */
    vote.flags |= tracera_pending_call(request->ticket) ? IS_AT_COLLECTIVE : IS_UNCERTAIN;
  } else {
    vote.flags |= request->envelope.channel ? AWAITS_MESSAGE : IS_UNCERTAIN;
    add_envelope(vote.awaited, request->role, &request->envelope);
  }
}

static void cast_vote(const struct wait *wait) {
  vote = (struct vote){0};
  vote.flags |= wait->start != voted_in ? HAS_MOVED : 0;
  vote.flags |= wait->may_give_up || tracera_job.is_threaded ? IS_UNCERTAIN : 0;
  voted_in = wait->start;
  const struct call *call = tracera_pending_call(wait->ticket);
  if (call)
    vote.flags |= IS_AT_COLLECTIVE;
  else if (!wait->probes && !wait->count)
    vote.flags |= IS_UNCERTAIN;
  for (int i = 0; i < wait->count; i++)
    vote_on_request(wait->requests[i]);
  /* A probe ends as soon as a send has started, so only that send may be awaited. */
  if (wait->probes) {
    struct envelope envelope = tracera_envelope(RECEIVES, wait->source, wait->tag, wait->comm);
    vote.flags |= envelope.channel ? AWAITS_MESSAGE : IS_UNCERTAIN;
    add_envelope(vote.open, RECEIVES, &envelope);
  }
  for (size_t i = 0; i < tracera_requests.capacity; i++) {
    const struct request *request = tracera_requests.slots[i].value;
    if (request && request->is_active && request->role < COLLECTIVE) {
      add_envelope(vote.open, request->role, &request->envelope);
      vote.bytes += request->envelope.bytes;
    }
  }
}

static void join_round(void) {
  rounds_joined++;
  if (!gathers) {
    PMPI_Iallreduce(&vote, &tally, sizeof vote / sizeof(uint64_t), MPI_UINT64_T, MPI_BOR,
                    tracera_job.side, &round_request);
    return;
  }
  if (tracera_job.rank == 0 && !gathered)
    gathered = tracera_allocate(tracera_job.size * sizeof *gathered);
  PMPI_Igather(&own_record, sizeof own_record, MPI_BYTE, gathered, sizeof own_record, MPI_BYTE, 0,
               tracera_job.side, &round_request);
}

static bool may_match(void) {
  for (int i = 0; i < SET_WORDS; i++)
    if ((tally.awaited[SENDS][i] & tally.open[RECEIVES][i]) ||
        (tally.awaited[RECEIVES][i] & tally.open[SENDS][i]))
      return true;
  return false;
}

/* Takes in the round that has just finished. Every rank comes to the same verdict, so all agree on
 * the kind of the next round. */
static enum verdict close_round(void) {
  if (gathers) {
    gathers = false;
    return REPORT;
  }
  still_rounds = tally.flags & HAS_MOVED ? 0 : still_rounds + 1;
  hopeless_rounds = tally.flags & (HAS_MOVED | IS_UNCERTAIN) || may_match() ? 0 : hopeless_rounds + 1;
  is_reported &= still_rounds > 0;
  double proof = tally.flags & AWAITS_MESSAGE ? PROOF_FOR_MESSAGES : PROOF_FOR_CHECKS;
  if (hopeless_rounds >= proof + (double)tally.bytes / SLOWEST_TRANSFER / ROUND)
    return END;
  bool is_suspect = hopeless_rounds || tally.flags & IS_AT_COLLECTIVE;
  if (!is_suspect || still_rounds < PROOF_FOR_CHECKS || settings.patience == 0 ||
      still_rounds * ROUND < settings.patience)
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

/* The collective that holds `wait` up, or else the call that waits. */
static struct call call_of(const struct wait *wait) {
  const struct call *call = tracera_pending_call(wait->ticket);
  for (int i = 0; !call && i < wait->count; i++) {
    const struct request *request = tracera_find(&tracera_requests, KEY(wait->requests[i]));
    call = request ? tracera_pending_call(request->ticket) : NULL;
  }
  return call ? *call : (struct call){.site = {.name = wait->name, .callers = {wait->caller}}};
}

static void watch(const struct wait *wait, double now) {
  if (now - wait->start < ROUND)
    return;
  if (round_request != MPI_REQUEST_NULL) {
    int is_done;
    PMPI_Test(&round_request, &is_done, MPI_STATUS_IGNORE);
    if (!is_done)
      return;
    last_round_end = now;
    enum verdict verdict = close_round();
    if (verdict == END) {
      struct call call = call_of(wait);
      tracera_fail_deadlock(&call);
    }
    if (verdict == REPORT && tracera_job.rank == 0 && wait->start == voted_in)
      report_stall();
  } else if (now - last_round_end >= ROUND) {
    if (gathers) {
      struct call call = call_of(wait);
      tracera_describe_call(&own_record, &call, OTHER_CALL);
    } else {
      cast_vote(wait);
    }
    join_round();
  }
}

void tracera_keep_waiting(struct wait *wait) {
  bool is_long = wait->polls == EAGER_POLLS;
  if (!is_long && ++wait->polls == EAGER_POLLS)
    wait->start = PMPI_Wtime();
  tracera_lock();
  if (is_long && tracera_job.is_running)
    watch(wait, PMPI_Wtime());
  tracera_poll_checks();
  tracera_unlock();
  if (is_long)
    sched_yield();
}

/* Tests count as one wait for as long as the rank makes no move between them. */
void tracera_test_failed(const struct wait *test, bool may_give_up) {
  static _Thread_local uint64_t moves, failures;
  static _Thread_local double start, last_look;
  tracera_lock();
  if (moves != tracera_job.moves)
    moves = tracera_job.moves, failures = 0, start = 0;
  if (tracera_job.is_running && (!may_give_up || ++failures % EAGER_POLLS == 0)) {
    struct wait wait = *test;
    double now = PMPI_Wtime();
    wait.start = start = start ? start : now;
    wait.may_give_up = may_give_up;
    if (!may_give_up || now - last_look < EAGER_POLLS * SPIN_GAP)
      watch(&wait, now);
    last_look = now;
  }
  tracera_poll_checks();
  tracera_unlock();
}

bool tracera_await_check(uint64_t ticket, double seconds) {
  double end = seconds ? PMPI_Wtime() + seconds : 0;
  for (struct wait wait = {.ticket = ticket};; tracera_keep_waiting(&wait)) {
    tracera_lock();
    bool has_passed = tracera_conclude(ticket);
    tracera_unlock();
    if (has_passed || (seconds && PMPI_Wtime() >= end))
      return has_passed;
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
