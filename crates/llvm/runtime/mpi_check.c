/* The check of an MPI collective: a reduction of the members' claims.
 *
 * The members number their checks on a channel alike whatever they were about to call, so the checks
 * match even if the collectives do not. The reduction is made of messages on the runtime's own
 * communicator, and advances only when the rank polls. Each member takes the same steps in every
 * check of a channel, and MPI keeps the order of messages. So those checks finish in order, and all
 * members report the same mismatch.
 *
 * A poll also lets MPI advance, so the rank polls only where it has to wait. Open MPI's MPI_Comm_idup
 * starts collectives on the parent as it advances. If it did so between two non-blocking calls, those
 * would come in another order on each rank, and the job would hang. */

#include "mpi_check.h"

#include "mpi_table.h"

#include <stdlib.h>
#include <string.h>

struct message {
  uint64_t ticket;
  struct claim claim;
};

enum { MESSAGE_WORDS = sizeof(struct message) / sizeof(uint64_t) };

struct check {
  struct call call;
  /* The ticket, and the claims that have been merged so far. */
  struct message message;
  bool is_awaited;
  int steps_taken, step_count;
  struct step steps[];
};

/* A message that MPI has not finished sending. */
struct outgoing {
  struct outgoing *next;
  MPI_Request request;
  struct message message;
};

/* The checks by their tickets, and the claims that no check has taken yet by `claim_key`. */
static struct table checks, inbox;
static struct outgoing *outbox, **outbox_end = &outbox;
static struct message incoming;
static MPI_Request receiving;

static uint64_t claim_key(uint64_t ticket, int sender) { return ticket + tracera_mix(sender); }

void tracera_start_checks(void) {
  PMPI_Irecv(&incoming, MESSAGE_WORDS, MPI_UINT64_T, MPI_ANY_SOURCE, CLAIM_TAG, tracera_job.side,
             &receiving);
}

static void sweep_outbox(void) {
  for (int is_sent; outbox;) {
    struct outgoing *first = outbox;
    PMPI_Test(&first->request, &is_sent, MPI_STATUS_IGNORE);
    if (!is_sent)
      return;
    if (!(outbox = first->next))
      outbox_end = &outbox;
    free(first);
  }
}

static void send_claim(const struct message *message, int peer) {
  struct outgoing *last = *outbox_end = tracera_allocate(sizeof *last);
  *last = (struct outgoing){.message = *message};
  outbox_end = &last->next;
  PMPI_Isend(&last->message, MESSAGE_WORDS, MPI_UINT64_T, peer, CLAIM_TAG, tracera_job.side,
             &last->request);
}

static void close_check(struct check *check) {
  enum mismatch mismatch = tracera_judge(&check->message.claim);
  if (mismatch != MATCH)
    tracera_fail(&check->call, mismatch);
  free(tracera_take(&checks, check->message.ticket));
}

/* An awaited check is closed by the thread that awaits it, which alone can trace its callers. */
static void advance(struct check *check) {
  for (; check->steps_taken < check->step_count; check->steps_taken++) {
    struct step step = check->steps[check->steps_taken];
    if (step.action == SEND_CLAIM) {
      send_claim(&check->message, step.peer);
      continue;
    }
    struct claim *theirs = tracera_take(&inbox, claim_key(check->message.ticket, step.peer));
    if (!theirs)
      return;
    if (step.action == ADOPT_CLAIM)
      check->message.claim = *theirs;
    else
      tracera_merge_claims(theirs, &check->message.claim);
    free(theirs);
  }
  if (!check->is_awaited)
    close_check(check);
}

uint64_t tracera_begin_check(struct channel *channel, struct call *call,
                             const struct arguments *arguments, bool is_awaited) {
  struct claim claim;
  call->members = channel->members;
  if (!tracera_claim(call->site.colour, &call->members, arguments, &claim, &call->summary))
    return 0;
  uint64_t ticket = tracera_next_ticket(channel);
  size_t step_bytes = channel->step_count * sizeof(struct step);
  struct check *check = tracera_allocate(sizeof *check + step_bytes);
  *check = (struct check){*call, {ticket, claim}, is_awaited, 0, channel->step_count};
  memcpy(check->steps, channel->steps, step_bytes);
  tracera_put(&checks, ticket, check);
  tracera_job.moves++;
  advance(check);
  /* By the time that such a check fails, the thread has left the call. */
  if (!is_awaited && (check = tracera_find(&checks, ticket)))
    tracera_trace(&check->call.site);
  return ticket;
}

void tracera_poll_checks(void) {
  sweep_outbox();
  while (checks.count) {
    int has_arrived;
    MPI_Status status;
    PMPI_Test(&receiving, &has_arrived, &status);
    if (!has_arrived)
      return;
    struct claim *claim = tracera_allocate(sizeof *claim);
    *claim = incoming.claim;
    tracera_put(&inbox, claim_key(incoming.ticket, status.MPI_SOURCE), claim);
    struct check *check = tracera_find(&checks, incoming.ticket);
    bool is_awaited = check && check->is_awaited;
    if (check)
      advance(check);
    tracera_start_checks();
    if (is_awaited)
      return;
  }
}

bool tracera_conclude(uint64_t ticket) {
  struct check *check = tracera_find(&checks, ticket);
  if (check->steps_taken < check->step_count)
    return false;
  close_check(check);
  return true;
}

const struct call *tracera_pending_call(uint64_t ticket) {
  struct check *check = tracera_find(&checks, ticket);
  return check ? &check->call : NULL;
}

uint64_t tracera_any_pending(void) {
  for (size_t i = 0; checks.count && i < checks.capacity; i++)
    if (checks.slots[i].value)
      return checks.slots[i].key;
  return 0;
}

void tracera_stop_checks(void) {
  while (outbox)
    sweep_outbox();
  PMPI_Cancel(&receiving);
  PMPI_Wait(&receiving, MPI_STATUS_IGNORE);
}
