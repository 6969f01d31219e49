/* Follows the program's requests, so that a wait knows what it waits for.
 *
 * The request of a collective is held: the program cannot complete it before its check has passed. So
 * the report comes before any wrong data, or error of MPI's. But a check needs all members to poll,
 * and one of them may be in a call that the runtime does not see. So a hold does not last. */

#include "mpi_requests.h"

#include <stdlib.h>
#include <string.h>

struct table tracera_requests;

/* In seconds. Each hold that runs out halves it, which bounds the delay of a whole run. */
static double hold_time = 1;

struct envelope tracera_envelope(enum role role, int peer, int tag, MPI_Comm comm) {
  struct channel *channel;
  tracera_channel(comm, &channel);
  if (!channel)
    return (struct envelope){0};
  int me = channel->members.rank;
  return (struct envelope){channel->id, role == SENDS ? me : peer, role == SENDS ? peer : me, tag, 0};
}

static void free_request(struct request *request) {
  if (request) {
    free(request->starts);
    free(request->comm_name);
    free(request);
  }
}

void tracera_forget(MPI_Request handle) { free_request(tracera_take(&tracera_requests, KEY(handle))); }

void tracera_track(MPI_Request handle, struct request request) {
  struct request *kept = tracera_allocate(sizeof *kept);
  *kept = request;
  kept->is_active = !request.is_persistent;
  struct request *other = tracera_put(&tracera_requests, KEY(handle), kept);
  /* MPI may give one handle to all requests that are complete at once. It then stands for none. */
  if (other && !request.is_persistent)
    tracera_forget(handle);
  free_request(other);
  tracera_job.moves++;
}

/* Members may start different requests in any order, so each has a channel of its own. The arguments
 * were compared when it was made. */
void tracera_note_start(MPI_Request handle, const struct site *site) {
  struct request *request = tracera_find(&tracera_requests, KEY(handle));
  tracera_job.moves++;
  if (!request)
    return;
  request->is_active = true;
  if (!request->starts)
    return;
  struct call call = {.site = *site, .kind = "a communicator"};
  strcpy(call.name, request->comm_name);
  request->held_since = 0;
  request->is_released = false;
  request->ticket = tracera_begin_check(request->starts, &call, &(struct arguments){0}, false);
}

void tracera_note_end(MPI_Request handle) {
  struct request *request = tracera_find(&tracera_requests, KEY(handle));
  tracera_job.moves++;
  if (request && request->is_persistent)
    request->is_active = false;
  else if (request)
    tracera_forget(handle);
}

bool tracera_is_held(MPI_Request handle) {
  struct request *request = tracera_find(&tracera_requests, KEY(handle));
  if (!request || !request->ticket || request->is_released || !tracera_pending_call(request->ticket))
    return false;
  double now = PMPI_Wtime();
  if (!request->held_since)
    request->held_since = now;
  if (now - request->held_since < hold_time)
    return true;
  /* It may be this rank that has not polled in all that time. */
  request->is_released = true;
  uint64_t ticket = request->ticket;
  tracera_poll_checks();
  if (tracera_pending_call(ticket))
    hold_time /= 2;
  return false;
}

/* In MPICH a look raises the error of a request that has failed, which a handler of the program's
 * would then see twice. */
static bool may_look(void) {
#ifdef MPICH
  MPI_Errhandler handler;
  PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  bool is_predefined = handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_RETURN;
  PMPI_Errhandler_free(&handler);
  return is_predefined;
#else
  return true;
#endif
}

/* A look does not advance a generalised request, as those of files may be. */
enum progress tracera_look_at(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL)
    return ENDED;
  if (!may_look())
    return OPAQUE_PROGRESS;
  int is_done = 0;
  MPI_Status status;
  if (PMPI_Request_get_status(handle, &is_done, &status) != MPI_SUCCESS || is_done)
    return ENDED;
  const struct request *request = tracera_find(&tracera_requests, KEY(handle));
  return request && request->role != FILE_COLLECTIVE ? UNDER_WAY : OPAQUE_PROGRESS;
}

bool tracera_is_duplicating(const struct channel *channel) {
  for (size_t i = 0; i < tracera_requests.capacity; i++) {
    struct slot slot = tracera_requests.slots[i];
    const struct request *request = slot.value;
    if (request && request->parent == channel->id &&
        tracera_look_at((MPI_Request)(uintptr_t)slot.key) == UNDER_WAY)
      return true;
  }
  return false;
}
