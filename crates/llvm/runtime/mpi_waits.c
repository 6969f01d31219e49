/* Takes the place of MPI's calls that wait, through its profiling interface. They must finish the
 * checks of non-blocking collectives, and let a deadlock be seen, so they poll.
 *
 * Where a test would raise an error elsewhere than the wait does, or fill in the statuses otherwise,
 * the runtime only looks until the program's own call can return, and then makes that call. */

#include "mpi_runtime.h"

#include <stdlib.h>

/* Each turn after the first has found that the wait must go on. The body may use `wait`. */
#define POLL(call_name)                                                                            \
  for (struct wait wait = {.call = {.site.name = call_name, .comm = MPI_COMM_NULL}};;              \
       tracera_keep_waiting(&wait))

/* Polls until `test` fails or sets `is_done`, and returns its result. */
#define RETURN_WHEN_DONE(call_name, test)                                                          \
  POLL(call_name) {                                                                                \
    int is_done = 0, result = test;                                                                \
    if (result != MPI_SUCCESS || is_done)                                                          \
      return result;                                                                               \
  }

/* Whether a check holds any of the requests. If so, `wait` names it. */
static bool any_is_held(int count, const MPI_Request *requests, struct wait *wait) {
  for (int i = 0; requests && i < count; i++)
    if (tracera_is_held(requests[i], wait))
      return true;
  if (wait)
    wait->is_for_check = false;
  return false;
}

int MPI_Test(MPI_Request *request, int *is_done, MPI_Status *status) {
  tracera_poll_checks();
  return is_done && any_is_held(1, request, NULL) ? (*is_done = 0, MPI_SUCCESS)
                                                  : PMPI_Test(request, is_done, status);
}

int MPI_Testall(int count, MPI_Request *requests, int *is_done, MPI_Status *statuses) {
  tracera_poll_checks();
  return is_done && any_is_held(count, requests, NULL)
             ? (*is_done = 0, MPI_SUCCESS)
             : PMPI_Testall(count, requests, is_done, statuses);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  if (!tracera_job.is_running)
    return PMPI_Wait(request, status);
  RETURN_WHEN_DONE(__func__, any_is_held(1, request, &wait) ? MPI_SUCCESS
                                                            : PMPI_Test(request, &is_done, status))
}

/* MPI_Request_get_status does not advance a generalised request, and it raises the error of one that
 * has failed, which a handler of the program's would then see twice. */
static bool may_look_at_requests(void) {
  MPI_Errhandler handler;
  PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  bool is_predefined = handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_RETURN;
  PMPI_Errhandler_free(&handler);
  return is_predefined && !tracera_job.has_polled_requests;
}

static bool has_ended(MPI_Request request) {
  int is_done = 0;
  MPI_Status status;
  return PMPI_Request_get_status(request, &is_done, &status) != MPI_SUCCESS || is_done;
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  if (tracera_job.is_running && requests) {
    int passed = 0, ended = may_look_at_requests() ? 0 : count;
    POLL(__func__) {
      while (passed < count && !any_is_held(1, &requests[passed], &wait))
        passed++;
      /* A collective whose check fails may end with an error of its own, which must come second. */
      while (ended < count && passed == count && has_ended(requests[ended]))
        ended++;
      if (passed >= count && ended >= count)
        break;
    }
  }
  return PMPI_Waitall(count, requests, statuses);
}

#define MAKES_POLLED_REQUESTS(name, parameters, values)                                            \
  int name parameters {                                                                            \
    tracera_job.has_polled_requests = true;                                                        \
    return P##name values;                                                                         \
  }

MAKES_POLLED_REQUESTS(MPI_Grequest_start,
                      (MPI_Grequest_query_function * query, MPI_Grequest_free_function *release,
                       MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *request),
                      (query, release, cancel, state, request))
#ifdef MPICH
MAKES_POLLED_REQUESTS(MPIX_Grequest_start,
                      (MPI_Grequest_query_function * query, MPI_Grequest_free_function *release,
                       MPI_Grequest_cancel_function *cancel, MPIX_Grequest_poll_function *poll,
                       MPIX_Grequest_wait_function *wait, void *state, MPI_Request *request),
                      (query, release, cancel, poll, wait, state, request))
MAKES_POLLED_REQUESTS(MPIX_Grequest_class_allocate,
                      (MPIX_Grequest_class kind, void *state, MPI_Request *request),
                      (kind, state, request))
#endif

/* Replaces the held requests by null ones. Returns them in their places, or null if none is held. */
static MPI_Request *hide_held(int count, MPI_Request *requests) {
  tracera_poll_checks();
  if (!any_is_held(count, requests, NULL))
    return NULL;
  MPI_Request *hidden = tracera_allocate(count * sizeof *hidden);
  for (int i = 0; i < count; i++) {
    hidden[i] = tracera_is_held(requests[i], NULL) ? requests[i] : MPI_REQUEST_NULL;
    if (hidden[i] != MPI_REQUEST_NULL)
      requests[i] = MPI_REQUEST_NULL;
  }
  return hidden;
}

/* Undoes hide_held, and says whether anything was hidden. */
static bool restore_held(int count, MPI_Request *requests, MPI_Request *hidden) {
  bool any = false;
  for (int i = 0; hidden && i < count; i++) {
    if (hidden[i] != MPI_REQUEST_NULL) {
      requests[i] = hidden[i];
      any = true;
    }
  }
  free(hidden);
  return any;
}

int MPI_Testany(int count, MPI_Request *requests, int *index, int *is_done, MPI_Status *status) {
  MPI_Request *hidden = hide_held(count, requests);
  int result = PMPI_Testany(count, requests, index, is_done, status);
  if (restore_held(count, requests, hidden) && result == MPI_SUCCESS && *index == MPI_UNDEFINED)
    *is_done = 0;
  return result;
}

int MPI_Testsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  MPI_Request *hidden = hide_held(count, requests);
  int result = PMPI_Testsome(count, requests, done, indices, statuses);
  if (restore_held(count, requests, hidden) && result == MPI_SUCCESS && *done == MPI_UNDEFINED)
    *done = 0;
  return result;
}

/* Names a held request in `wait`. Another request may end the wait, so it is not for that check. */
static void name_held(int count, const MPI_Request *requests, struct wait *wait) {
  any_is_held(count, requests, wait);
  wait->is_for_check = false;
}

int MPI_Waitany(int count, MPI_Request *requests, int *index, MPI_Status *status) {
  if (!tracera_job.is_running)
    return PMPI_Waitany(count, requests, index, status);
  RETURN_WHEN_DONE(__func__, (name_held(count, requests, &wait),
                              MPI_Testany(count, requests, index, &is_done, status)))
}

int MPI_Waitsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  if (!tracera_job.is_running)
    return PMPI_Waitsome(count, requests, done, indices, statuses);
  POLL(__func__) {
    name_held(count, requests, &wait);
    int result = MPI_Testsome(count, requests, done, indices, statuses);
    if (result != MPI_SUCCESS || *done != 0)
      return result;
  }
}

static int await_message(const char *name, int source, int tag, MPI_Comm comm, MPI_Status *status) {
  RETURN_WHEN_DONE(name, PMPI_Iprobe(source, tag, comm, &is_done, status))
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
  return tracera_job.is_running ? await_message(__func__, source, tag, comm, status)
                                : PMPI_Probe(source, tag, comm, status);
}

/* A receive that a test completes would raise its error, such as truncation, on MPI_COMM_WORLD in
 * MPICH. So the message is awaited, and then MPI_Recv itself takes it. A receive from nobody comes
 * first, to raise the errors for which MPI_Recv would not wait. */
int MPI_Recv(void *out, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
  if (tracera_job.is_running) {
    int result = PMPI_Recv(out, count, type, MPI_PROC_NULL, tag, comm, status);
    if (result || (result = await_message(__func__, source, tag, comm, MPI_STATUS_IGNORE)))
      return result;
  }
  return PMPI_Recv(out, count, type, source, tag, comm, status);
}

/* A send raises the errors of its arguments when it starts, on its communicator. */
static int await_send(const char *name, MPI_Request *request) {
  RETURN_WHEN_DONE(name, PMPI_Test(request, &is_done, MPI_STATUS_IGNORE))
}

#define SEND(name, start)                                                                          \
  int name(const void *in, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm) {     \
    if (!tracera_job.is_running)                                                                   \
      return P##name(in, count, type, target, tag, comm);                                          \
    MPI_Request request;                                                                           \
    int result = start(in, count, type, target, tag, comm, &request);                              \
    return result ? result : await_send(__func__, &request);                                       \
  }

SEND(MPI_Send, PMPI_Isend)
SEND(MPI_Ssend, PMPI_Issend)

int MPI_Sendrecv(const void *in, int in_count, MPI_Datatype in_type, int target, int in_tag,
                 void *out, int out_count, MPI_Datatype out_type, int source, int out_tag,
                 MPI_Comm comm, MPI_Status *status) {
  bool polls = tracera_job.is_running;
  /* Nothing may be sent if any argument is wrong, so an exchange with nobody and a look at the
   * source come first. */
  int result = PMPI_Sendrecv(in, in_count, in_type, polls ? MPI_PROC_NULL : target, in_tag, out,
                             out_count, out_type, polls ? MPI_PROC_NULL : source, out_tag, comm, status);
  int has_arrived;
  MPI_Request request;
  if (!polls || result ||
      (result = PMPI_Iprobe(source, out_tag, comm, &has_arrived, MPI_STATUS_IGNORE)) ||
      (result = PMPI_Isend(in, in_count, in_type, target, in_tag, comm, &request)))
    return result;
  if (has_arrived || !(result = await_message(__func__, source, out_tag, comm, MPI_STATUS_IGNORE)))
    result = PMPI_Recv(out, out_count, out_type, source, out_tag, comm, status);
  int sent = await_send(__func__, &request);
  return result ? result : sent;
}
