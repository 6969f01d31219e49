/* The check of a persistent collective's start.
 *
 * Members may start different requests in any order, so this check cannot be a collective on the
 * communicator. Each request gets an escort instead: a persistent barrier that is made and started
 * with it. The request does not complete before its escort has, so a rank that starts alone is seen
 * waiting for a check. The arguments were compared when the request was made. */

#include "mpi_runtime.h"

#include <stdlib.h>

struct escort {
  struct escort *next;
  MPI_Request request, barrier;
  bool is_started;
  struct call call;
};

static struct escort *escorts;

/* The link to the escort of `request`, or the one at the end. The caller holds the lock. */
static struct escort **escort_of(MPI_Request request) {
  struct escort **link = &escorts;
  while (*link && (*link)->request != request)
    link = &(*link)->next;
  return link;
}

#if MPI_VERSION >= 4
void tracera_escort(MPI_Request request, MPI_Comm comm) {
  struct escort *escort = tracera_allocate(sizeof *escort);
  *escort = (struct escort){.request = request, .call.comm = comm};
  int length;
  tracera_members(comm, &escort->call.members);
  PMPI_Comm_get_name(comm, escort->call.comm_name, &length);
  if (PMPI_Barrier_init(comm, MPI_INFO_NULL, &escort->barrier) != MPI_SUCCESS) {
    free(escort);
    return;
  }
  tracera_lock();
  escort->next = escorts;
  escorts = escort;
  tracera_unlock();
}
#endif

static bool is_on_its_way(struct escort *escort) {
  int is_done = 0;
  if (escort->is_started && (PMPI_Test(&escort->barrier, &is_done, MPI_STATUS_IGNORE) || is_done))
    escort->is_started = false;
  return escort->is_started;
}

const struct call *tracera_lonely_start(MPI_Request request) {
  struct escort *escort = *escort_of(request);
  return escort && is_on_its_way(escort) ? &escort->call : NULL;
}

static int start_escorts(int result, const char *name, int count, const MPI_Request *requests) {
  struct site site = tracera_site(START, name);
  tracera_lock();
  for (int i = 0; result == MPI_SUCCESS && escorts && i < count; i++) {
    struct escort *escort = *escort_of(requests[i]);
    if (escort && !is_on_its_way(escort)) {
      escort->call.site = site;
      escort->is_started = PMPI_Start(&escort->barrier) == MPI_SUCCESS;
    }
  }
  tracera_unlock();
  return result;
}

int MPI_Start(MPI_Request *request) {
  return start_escorts(PMPI_Start(request), __func__, 1, request);
}

int MPI_Startall(int count, MPI_Request *requests) {
  return start_escorts(PMPI_Startall(count, requests), __func__, count, requests);
}

/* MPI may give the handle to another request at once, so the runtime forgets it first. */
int MPI_Request_free(MPI_Request *request) {
  if (request && *request != MPI_REQUEST_NULL) {
    tracera_detach(*request);
    tracera_lock();
    struct escort **link = escort_of(*request), *escort = *link;
    if (escort) {
      *link = escort->next;
      if (!is_on_its_way(escort))
        PMPI_Request_free(&escort->barrier);
      free(escort);
    }
    tracera_unlock();
  }
  return PMPI_Request_free(request);
}
