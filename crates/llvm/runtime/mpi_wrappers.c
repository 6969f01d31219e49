/* Takes the place of MPI's own functions, through its profiling interface.
 *
 * A collective in a module without checks must still take part in the others' check. A call that
 * waits must finish the checks of non-blocking collectives, and let a deadlock be seen. */

#include "mpi_runtime.h"

#include <stdlib.h>

#define LIST(...) __VA_ARGS__

#define SINGLE(colour, name, other, parameters, arguments)                                         \
  int MPI_##name parameters {                                                                      \
    tracera_check_once(colour, "MPI_" #name, comm);                                                \
    return PMPI_##name arguments;                                                                  \
  }

#define PAIR(colour, name, other, parameters, arguments)                                           \
  SINGLE(colour, name, other, parameters, arguments)                                               \
  int MPI_##other(LIST parameters, MPI_Request *request) {                                         \
    tracera_check_once(colour + NON_BLOCKING, "MPI_" #other, comm);                                \
    int result = PMPI_##other(LIST arguments, request);                                            \
    if (result == MPI_SUCCESS)                                                                     \
      tracera_attach(*request);                                                                    \
    return result;                                                                                 \
  }

#define COUNT int
#define OFFSET int
#define COUNTED PAIR
#define ROW(kind, ...) kind(__VA_ARGS__)
#include "mpi_collectives.def"

#if MPI_VERSION >= 4
#undef COUNT
#undef OFFSET
#undef ROW
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define LARGE_SINGLE(...)
#define LARGE_PAIR(...)
#define LARGE_COUNTED(colour, name, other, ...) PAIR(colour, name##_c, other##_c, __VA_ARGS__)
#define ROW(kind, ...) LARGE_##kind(__VA_ARGS__)
#include "mpi_collectives.def"
#endif

/* Polls until `test` fails or sets `is_done`, and returns its result. `test` may use `wait`. */
#define RETURN_WHEN_DONE(test)                                                                     \
  for (struct wait wait = {.site = {.name = __func__}};; tracera_keep_waiting(&wait)) {            \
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
  return any_is_held(1, request, NULL) ? (*is_done = 0, MPI_SUCCESS)
                                       : PMPI_Test(request, is_done, status);
}

int MPI_Testall(int count, MPI_Request *requests, int *is_done, MPI_Status *statuses) {
  tracera_poll_checks();
  return any_is_held(count, requests, NULL) ? (*is_done = 0, MPI_SUCCESS)
                                            : PMPI_Testall(count, requests, is_done, statuses);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  RETURN_WHEN_DONE(any_is_held(1, request, &wait) ? MPI_SUCCESS
                                                  : PMPI_Test(request, &is_done, status))
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  RETURN_WHEN_DONE(any_is_held(count, requests, &wait)
                       ? MPI_SUCCESS
                       : PMPI_Testall(count, requests, &is_done, statuses))
}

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
  if (restore_held(count, requests, hidden) && *index == MPI_UNDEFINED)
    *is_done = 0;
  return result;
}

int MPI_Testsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  MPI_Request *hidden = hide_held(count, requests);
  int result = PMPI_Testsome(count, requests, done, indices, statuses);
  if (restore_held(count, requests, hidden) && *done == MPI_UNDEFINED)
    *done = 0;
  return result;
}

/* Names a held request in `wait`. Another request may end the wait, so it is not for that check. */
static void name_held(int count, const MPI_Request *requests, struct wait *wait) {
  any_is_held(count, requests, wait);
  wait->is_for_check = false;
}

int MPI_Waitany(int count, MPI_Request *requests, int *index, MPI_Status *status) {
  RETURN_WHEN_DONE(
      (name_held(count, requests, &wait), MPI_Testany(count, requests, index, &is_done, status)))
}

int MPI_Waitsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  for (struct wait wait = {.site = {.name = __func__}};; tracera_keep_waiting(&wait)) {
    name_held(count, requests, &wait);
    int result = MPI_Testsome(count, requests, done, indices, statuses);
    if (result != MPI_SUCCESS || *done != 0)
      return result;
  }
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
  RETURN_WHEN_DONE(PMPI_Iprobe(source, tag, comm, &is_done, status))
}

/* Waits for a request of the runtime's own, unless starting it gave the error `started`. */
static int complete(const char *name, int started, MPI_Request *request, MPI_Status *status) {
  RETURN_WHEN_DONE(
      (wait.site.name = name, started != MPI_SUCCESS ? started : PMPI_Test(request, &is_done, status)))
}

int MPI_Recv(void *out, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
  /* This never waits. */
  if (source == MPI_PROC_NULL)
    return PMPI_Recv(out, count, type, source, tag, comm, status);
  MPI_Request request;
  return complete(__func__, PMPI_Irecv(out, count, type, source, tag, comm, &request), &request,
                  status);
}

#define SEND(name, start)                                                                          \
  int name(const void *in, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm) {     \
    MPI_Request request;                                                                           \
    return complete(__func__, start(in, count, type, target, tag, comm, &request), &request,       \
                    MPI_STATUS_IGNORE);                                                            \
  }

SEND(MPI_Send, PMPI_Isend)
SEND(MPI_Ssend, PMPI_Issend)

int MPI_Sendrecv(const void *in, int in_count, MPI_Datatype in_type, int target, int in_tag,
                 void *out, int out_count, MPI_Datatype out_type, int source, int out_tag,
                 MPI_Comm comm, MPI_Status *status) {
  MPI_Request request;
  int result = PMPI_Isend(in, in_count, in_type, target, in_tag, comm, &request);
  if (result != MPI_SUCCESS)
    return result;
  result = MPI_Recv(out, out_count, out_type, source, out_tag, comm, status);
  return complete(__func__, result, &request, MPI_STATUS_IGNORE);
}
