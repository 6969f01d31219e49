/* The check before an MPI collective.
 *
 * A check is a non-blocking reduction of the rank's claim, on the collective's own communicator. All
 * members start one whatever they were about to call, so the checks match even if the collectives
 * do not. A blocking collective waits for its check. A non-blocking one goes ahead, and its request
 * does not complete before the check has passed. */

#include "mpi_runtime.h"

#include <sched.h>
#include <stdlib.h>

/* A wait that has polled this often gives up the processor between polls. */
enum { EAGER_POLLS = 64 };

struct check {
  struct check *next;
  /* Names the check to a thread that cannot know whether another has finished it. */
  uint64_t ticket;
  struct call call;
  struct claim ours, all;
  MPI_Request request;
  /* The request of the non-blocking collective, once that has started. */
  MPI_Request held;
  /* Set when the check passes, if a thread waits for that. */
  _Atomic bool *passed;
};

static MPI_Datatype claim_type;
static MPI_Op claim_merger;
/* The unfinished checks, oldest first. */
static struct check *pending, **pending_end = &pending;
static uint64_t last_ticket;
/* The place of the collective that this thread is about to call. */
static _Thread_local struct site announced;

static void merge(void *from, void *into, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < *count; i++)
    tracera_merge_claims((struct claim *)from + i, (struct claim *)into + i);
}

void tracera_start_checks(void) {
  PMPI_Type_contiguous(sizeof(struct claim) / sizeof(uint64_t), MPI_UINT64_T, &claim_type);
  PMPI_Type_commit(&claim_type);
  PMPI_Op_create(merge, true, &claim_merger);
}

void check_collective_MPI(int colour, const char *name, int line, const char *warning,
                          const char *file, uintptr_t comm) {
  (void)comm;
  tracera_expect_start();
  announced = (struct site){colour, name, line, warning, file};
}

struct site tracera_site(int colour, const char *name) {
  struct site site = announced.colour == colour ? announced : (struct site){.colour = colour};
  site.name = name;
  announced.colour = LEAVING;
  return site;
}

/* Leaves `*ticket` alone if there is nothing to check, or if the collective is bound to fail before
 * it involves another rank. */
static int start_check(struct call *call, const struct arguments *arguments, _Atomic bool *passed,
                       uint64_t *ticket) {
  struct claim claim;
  int length, result = tracera_members(call->comm, &call->members);
  if (result != MPI_SUCCESS || !call->members.are_checked || !tracera_claim(call, arguments, &claim))
    return result;
  PMPI_Comm_get_name(call->comm, call->comm_name, &length);

  struct check *check = tracera_allocate(sizeof *check);
  *check = (struct check){.call = *call, .ours = claim, .held = MPI_REQUEST_NULL, .passed = passed};
  result = PMPI_Iallreduce(&check->ours, &check->all, 1, claim_type, claim_merger, call->comm,
                           &check->request);
  if (result != MPI_SUCCESS) {
    free(check);
    return result;
  }
  tracera_lock();
  *ticket = check->ticket = ++last_ticket;
  *pending_end = check;
  pending_end = &check->next;
  tracera_unlock();
  return MPI_SUCCESS;
}

/* Says whether the check at `link` has finished, and if so removes it. */
static bool finish_check(struct check **link) {
  struct check *check = *link;
  int is_done = 0;
  /* If a rank has died, the collective itself will say so. */
  if (PMPI_Test(&check->request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
    if (!is_done)
      return false;
    enum mismatch mismatch = tracera_compare(&check->ours, &check->all, check->call.members.is_inter);
    if (mismatch != MATCH)
      tracera_fail(&check->call, mismatch);
  }
  if (!(*link = check->next))
    pending_end = link;
  if (check->passed)
    *check->passed = true;
  free(check);
  return true;
}

void tracera_poll_checks(void) {
  tracera_lock();
  /* Checks on one communicator finish in order, so that all ranks report the same mismatch. */
  MPI_Comm stalled = MPI_COMM_NULL;
  for (struct check **link = &pending; *link;) {
    if ((*link)->call.comm == stalled || !finish_check(link)) {
      stalled = (*link)->call.comm;
      link = &(*link)->next;
    }
  }
  tracera_unlock();
}

void tracera_keep_waiting(struct wait *wait) {
  tracera_poll_checks();
  if (!tracera_job.is_running)
    return;
  if (wait->polls < EAGER_POLLS) {
    if (++wait->polls == EAGER_POLLS)
      wait->start = PMPI_Wtime();
    return;
  }
  tracera_lock();
  tracera_watch(wait, PMPI_Wtime());
  tracera_unlock();
  sched_yield();
}

int tracera_check(int colour, const char *name, MPI_Comm comm, const struct arguments *arguments,
                  uint64_t *ticket) {
  struct wait wait = {{.site = tracera_site(colour, name), .comm = comm}, .is_for_check = true};
  if (!tracera_job.is_running || comm == MPI_COMM_NULL)
    return MPI_SUCCESS;
  if (colour >= NON_BLOCKING) {
    /* Keeps the list short in a program that seldom waits. */
    tracera_lock();
    while (pending && finish_check(&pending)) {
    }
    tracera_unlock();
    return start_check(&wait.call, arguments, NULL, ticket);
  }
  _Atomic bool passed = false;
  int result = start_check(&wait.call, arguments, &passed, ticket);
  while (*ticket && !passed)
    tracera_keep_waiting(&wait);
  return result;
}

bool tracera_check_leaving(struct site site, int status, double seconds) {
  /* The check may outlast this call. */
  static _Atomic bool passed;
  struct wait wait = {{.site = site, .comm = MPI_COMM_WORLD, .status = status}, .is_for_check = true};
  uint64_t ticket = 0;
  passed = false;
  start_check(&wait.call, &(struct arguments){.shape = NO_DATA}, &passed, &ticket);
  for (double end = PMPI_Wtime() + seconds; ticket && !passed; tracera_keep_waiting(&wait))
    if (seconds && PMPI_Wtime() >= end)
      return false;
  return true;
}

void tracera_attach(uint64_t ticket, MPI_Request request) {
  tracera_lock();
  for (struct check *check = pending; check; check = check->next)
    if (check->ticket == ticket)
      check->held = request;
  tracera_unlock();
}

void tracera_detach(MPI_Request request) {
  tracera_lock();
  for (struct check *check = pending; check; check = check->next)
    if (check->held == request)
      check->held = MPI_REQUEST_NULL;
  tracera_unlock();
}

bool tracera_is_held(MPI_Request request, struct wait *wait) {
  if (request == MPI_REQUEST_NULL)
    return false;
  tracera_lock();
  const struct check *check = pending;
  while (check && check->held != request)
    check = check->next;
  const struct call *call = check ? &check->call : tracera_lonely_start(request);
  if (call && wait) {
    wait->call = *call;
    wait->is_for_check = true;
  }
  tracera_unlock();
  return call;
}

/* No other thread is in MPI by now. */
void tracera_finish_checks(void) {
  for (struct wait wait = {.is_for_check = true}; pending; tracera_keep_waiting(&wait))
    wait.call = pending->call;
  PMPI_Op_free(&claim_merger);
  PMPI_Type_free(&claim_type);
}
