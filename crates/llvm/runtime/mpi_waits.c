/* Takes the place of MPI's tests and waits, through its profiling interface. They must advance the
 * checks, keep to the holds and let a deadlock be seen, so the waits poll.
 *
 * Where a test would raise an error elsewhere than the wait does, or fill in the statuses otherwise,
 * the runtime only looks until the program's own call can return, and then makes that call. */

#include "mpi_deadlock.h"

#include <stdlib.h>

enum { SMALL_BATCH = 16 };

/* Whether the thread's next test is all that a loop does. */
static _Thread_local bool is_spinning;

void check_collective_spin(int colour, const char *name, int line, const char *warning,
                           const char *file) {
  (void)colour, (void)name, (void)line, (void)warning, (void)file;
  is_spinning = true;
}

/* Ends a test of the program's, and returns its `result`. */
static int after_test(const struct wait *test, int result, const int *has_found) {
  bool may_give_up = !is_spinning;
  is_spinning = false;
  if (result == MPI_SUCCESS && !*has_found) {
    tracera_test_failed(test, may_give_up);
  } else {
    tracera_lock();
    tracera_job.moves++;
    tracera_unlock();
  }
  return result;
}

/* The requests of one call, with the handles that they had before it. */
struct batch {
  struct wait wait;
  MPI_Request *requests, *before, room[SMALL_BATCH];
};

#define OPEN(batch, count, requests) open_batch(batch, __func__, CALLER, count, requests)

static void open_batch(struct batch *batch, const char *name, void *caller, int count,
                       MPI_Request *requests) {
  count = requests && count > 0 ? count : 0;
  batch->wait = (struct wait){name, caller, .count = count, .requests = requests};
  batch->requests = requests;
  batch->before = count > SMALL_BATCH ? tracera_allocate(count * sizeof *requests) : batch->room;
  for (int i = 0; i < count; i++)
    batch->before[i] = requests[i];
}

/* A persistent request keeps its handle, so it is only known to have ended if `all_ended`. */
static int close_batch(struct batch *batch, int result, bool all_ended) {
  tracera_lock();
  for (int i = 0; i < batch->wait.count; i++)
    if (batch->before[i] != MPI_REQUEST_NULL &&
        (batch->requests[i] == MPI_REQUEST_NULL || (all_ended && result == MPI_SUCCESS)))
      tracera_note_end(batch->before[i]);
  tracera_unlock();
  if (batch->before != batch->room)
    free(batch->before);
  return result;
}

static bool any_is_held(const struct batch *batch) {
  bool is_held = false;
  tracera_lock();
  for (int i = 0; i < batch->wait.count && !is_held; i++)
    is_held = tracera_is_held(batch->requests[i]);
  tracera_unlock();
  return is_held;
}

static int test_one(struct batch *batch, int *is_done, MPI_Status *status) {
  return is_done && any_is_held(batch) ? (*is_done = 0, MPI_SUCCESS)
                                       : PMPI_Test(batch->requests, is_done, status);
}

int MPI_Test(MPI_Request *request, int *is_done, MPI_Status *status) {
  struct batch batch;
  OPEN(&batch, 1, request);
  int result = after_test(&batch.wait, test_one(&batch, is_done, status), is_done);
  return close_batch(&batch, result, !result && *is_done);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  if (!tracera_job.is_running)
    return PMPI_Wait(request, status);
  struct batch batch;
  OPEN(&batch, 1, request);
  int is_done, result;
  while (!(result = test_one(&batch, &is_done, status)) && !is_done)
    tracera_keep_waiting(&batch.wait);
  return close_batch(&batch, result, true);
}

int MPI_Testall(int count, MPI_Request *requests, int *is_done, MPI_Status *statuses) {
  struct batch batch;
  OPEN(&batch, count, requests);
  int result = is_done && any_is_held(&batch) ? (*is_done = 0, MPI_SUCCESS)
                                              : PMPI_Testall(count, requests, is_done, statuses);
  after_test(&batch.wait, result, is_done);
  return close_batch(&batch, result, !result && *is_done);
}

/* How far MPI_Waitall must poll for `handle`. One that may need a test to advance is left to MPI, and
 * all others with it, since they may depend on it. But its check does not. */
static enum progress progress_of(MPI_Request handle) {
  tracera_lock();
  enum progress progress = tracera_look_at(handle);
  const struct request *request = tracera_find(&tracera_requests, KEY(handle));
  if (progress == OPAQUE_PROGRESS && request && tracera_pending_call(request->ticket))
    progress = UNDER_WAY;
  tracera_unlock();
  return progress;
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  if (!tracera_job.is_running)
    return PMPI_Waitall(count, requests, statuses);
  struct batch batch;
  OPEN(&batch, count, requests);
  /* A collective whose check fails may end with an error of its own, which must come second. */
  while (any_is_held(&batch))
    tracera_keep_waiting(&batch.wait);
  /* Each turn also looks at one of the later requests, to find any that is opaque. */
  for (int ended = 0, later = 0; ended < batch.wait.count;) {
    enum progress progress = progress_of(requests[ended]);
    if (progress == ENDED) {
      ended++;
      continue;
    }
    later = later > ended && later + 1 < count ? later + 1 : ended + 1;
    if (progress == OPAQUE_PROGRESS || (later < count && progress_of(requests[later]) == OPAQUE_PROGRESS))
      break;
    tracera_keep_waiting(&batch.wait);
  }
  return close_batch(&batch, PMPI_Waitall(count, requests, statuses), true);
}

/* Replaces the held requests by null ones. Returns them in their places, or null if none is held. */
static MPI_Request *hide_held(struct batch *batch) {
  if (!any_is_held(batch))
    return NULL;
  MPI_Request *hidden = tracera_allocate(batch->wait.count * sizeof *hidden);
  tracera_lock();
  for (int i = 0; i < batch->wait.count; i++) {
    hidden[i] = tracera_is_held(batch->requests[i]) ? batch->requests[i] : MPI_REQUEST_NULL;
    if (hidden[i] != MPI_REQUEST_NULL)
      batch->requests[i] = MPI_REQUEST_NULL;
  }
  tracera_unlock();
  return hidden;
}

/* Undoes hide_held, and says whether anything was hidden. */
static bool restore_held(struct batch *batch, MPI_Request *hidden) {
  bool any = false;
  for (int i = 0; hidden && i < batch->wait.count; i++) {
    if (hidden[i] != MPI_REQUEST_NULL) {
      batch->requests[i] = hidden[i];
      any = true;
    }
  }
  free(hidden);
  return any;
}

static int test_any(struct batch *batch, int count, int *index, int *is_done, MPI_Status *status) {
  MPI_Request *hidden = hide_held(batch);
  int result = PMPI_Testany(count, batch->requests, index, is_done, status);
  if (restore_held(batch, hidden) && result == MPI_SUCCESS && *index == MPI_UNDEFINED)
    *is_done = 0;
  return result;
}

int MPI_Testany(int count, MPI_Request *requests, int *index, int *is_done, MPI_Status *status) {
  struct batch batch;
  OPEN(&batch, count, requests);
  int result = test_any(&batch, count, index, is_done, status);
  return close_batch(&batch, after_test(&batch.wait, result, is_done), false);
}

int MPI_Waitany(int count, MPI_Request *requests, int *index, MPI_Status *status) {
  if (!tracera_job.is_running)
    return PMPI_Waitany(count, requests, index, status);
  struct batch batch;
  OPEN(&batch, count, requests);
  int is_done, result;
  while (!(result = test_any(&batch, count, index, &is_done, status)) && !is_done)
    tracera_keep_waiting(&batch.wait);
  return close_batch(&batch, result, false);
}

static int test_some(struct batch *batch, int count, int *done, int *indices, MPI_Status *statuses) {
  MPI_Request *hidden = hide_held(batch);
  int result = PMPI_Testsome(count, batch->requests, done, indices, statuses);
  if (restore_held(batch, hidden) && result == MPI_SUCCESS && *done == MPI_UNDEFINED)
    *done = 0;
  return result;
}

int MPI_Testsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  struct batch batch;
  OPEN(&batch, count, requests);
  int result = test_some(&batch, count, done, indices, statuses);
  return close_batch(&batch, after_test(&batch.wait, result, done), false);
}

int MPI_Waitsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  if (!tracera_job.is_running)
    return PMPI_Waitsome(count, requests, done, indices, statuses);
  struct batch batch;
  OPEN(&batch, count, requests);
  int result;
  while (!(result = test_some(&batch, count, done, indices, statuses)) && !*done)
    tracera_keep_waiting(&batch.wait);
  return close_batch(&batch, result, false);
}

/* A program may poll by other calls than the tests, and the checks must advance then too. */
int MPI_Request_get_status(MPI_Request request, int *is_done, MPI_Status *status) {
  return after_test(&(struct wait){__func__, CALLER, .count = 1, .requests = &request},
                    PMPI_Request_get_status(request, is_done, status), is_done);
}

#define PROBE(name, parameters, values)                                                            \
  int name parameters {                                                                            \
    struct wait test = {__func__, CALLER, .probes = true, .source = source, .tag = tag, .comm = comm}; \
    return after_test(&test, P##name values, has_arrived);                                         \
  }

PROBE(MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *has_arrived, MPI_Status *status),
      (source, tag, comm, has_arrived, status))
PROBE(MPI_Improbe,
      (int source, int tag, MPI_Comm comm, int *has_arrived, MPI_Message *message, MPI_Status *status),
      (source, tag, comm, has_arrived, message, status))

int MPI_Win_wait(MPI_Win win) {
  if (!tracera_job.is_running)
    return PMPI_Win_wait(win);
  int is_done, result;
  for (struct wait wait = {__func__, CALLER}; !(result = PMPI_Win_test(win, &is_done)) && !is_done;)
    tracera_keep_waiting(&wait);
  return result;
}
