/* Takes the place of MPI's sends, receives and starts, through its profiling interface. The blocking
 * ones poll, and the requests of the others are recorded, so that a deadlock can be seen. */

#include "mpi_deadlock.h"

#include <limits.h>
#include <stdlib.h>

/* Records the request of a send or a receive, if `result` says that MPI has made one. */
static int track_message(int result, const MPI_Request *handle, struct request request,
                         MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  if (result != MPI_SUCCESS || !tracera_job.is_running)
    return result;
  MPI_Count size = 0;
  if (count > 0)
    PMPI_Type_size_x(type, &size);
  request.envelope = tracera_envelope(request.role, peer, tag, comm);
  request.envelope.bytes = (uint64_t)count * size;
  tracera_lock();
  tracera_track(*handle, request);
  tracera_unlock();
  return result;
}

static int note_starts(int result, struct site site, int count, const MPI_Request *handles) {
  tracera_lock();
  for (int i = 0; result == MPI_SUCCESS && tracera_job.is_running && i < count; i++)
    tracera_note_start(handles[i], &site);
  tracera_unlock();
  return result;
}

int MPI_Start(MPI_Request *handle) {
  return note_starts(PMPI_Start(handle), tracera_site(START, __func__, CALLER), 1, handle);
}

int MPI_Startall(int count, MPI_Request *handles) {
  return note_starts(PMPI_Startall(count, handles), tracera_site(START, __func__, CALLER), count,
                     handles);
}

/* MPI may give the handle to another thread at once, so the runtime forgets it first. */
int MPI_Request_free(MPI_Request *handle) {
  tracera_lock();
  if (handle)
    tracera_forget(*handle);
  tracera_unlock();
  return PMPI_Request_free(handle);
}

#define WAIT_FOR_MESSAGE(from, with_tag)                                                           \
  (struct wait) { __func__, CALLER, .probes = true, .source = from, .tag = with_tag, .comm = comm }

static int await_message(struct wait wait, MPI_Status *status) {
  int has_arrived, result;
  while (!(result = PMPI_Iprobe(wait.source, wait.tag, wait.comm, &has_arrived, status)) && !has_arrived)
    tracera_keep_waiting(&wait);
  return result;
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
  return tracera_job.is_running ? await_message(WAIT_FOR_MESSAGE(source, tag), status)
                                : PMPI_Probe(source, tag, comm, status);
}

int MPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
  int result = tracera_job.is_running ? await_message(WAIT_FOR_MESSAGE(source, tag), MPI_STATUS_IGNORE)
                                      : MPI_SUCCESS;
  return result ? result : PMPI_Mprobe(source, tag, comm, message, status);
}

/* A send raises the errors of its arguments when it starts, on its communicator. */
static int await_send(const char *name, void *caller, MPI_Request handle) {
  MPI_Request request = handle;
  struct wait wait = {name, caller, .count = 1, .requests = &request};
  int is_done, result;
  while (!(result = PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE)) && !is_done)
    tracera_keep_waiting(&wait);
  tracera_lock();
  tracera_note_end(handle);
  tracera_unlock();
  return result;
}

#define FORM(name) name
#define COUNT int
#define MAX_COUNT INT_MAX
#include "mpi_messages.def"

#if HAS_LARGE_COUNTS
#define FORM(name) name##_c
#define COUNT MPI_Count
#define MAX_COUNT INT64_MAX
#include "mpi_messages.def"
#endif
