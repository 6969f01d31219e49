/* The check before an MPI collective, and before a rank leaves.
 *
 * A check is a non-blocking reduction of the colour, on the collective's own communicator. All
 * members start one whatever they were about to call, so the checks match even if the collectives
 * do not. A blocking collective waits for its check. A non-blocking one goes ahead, and its request
 * does not complete before the check has passed. */

#include "mpi_runtime.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* How long a rank that quits waits to learn what the others are doing, in seconds. */
static const double QUIT_PATIENCE = 1.5;
/* A wait that has polled this often gives up the processor between polls. */
enum { EAGER_POLLS = 64 };

struct check {
  struct check *next;
  struct wait wait;
  /* The colour and its negation, whose maxima give the range of the members' colours. */
  int ours[2], all[2];
  MPI_Request request;
  /* The request of the non-blocking collective, once that has started. */
  MPI_Request held;
  /* Set when the check passes, if a thread waits for that. */
  _Atomic bool *passed;
};

struct job tracera_job;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* The unfinished checks, oldest first. */
static struct check *pending, **pending_end = &pending;
/* Where exit() was called, if it was. */
static struct wait exiting;

/* The last check that this thread started, for as long as its collective has not. */
static _Thread_local struct {
  int colour;
  MPI_Comm comm;
  const struct check *check;
} announced;

void tracera_lock(void) {
  if (tracera_job.is_threaded)
    pthread_mutex_lock(&mutex);
}

void tracera_unlock(void) {
  if (tracera_job.is_threaded)
    pthread_mutex_unlock(&mutex);
}

static int start_job(int result) {
  if (result != MPI_SUCCESS)
    return result;
  int level;
  PMPI_Query_thread(&level);
  tracera_job.is_threaded = level == MPI_THREAD_MULTIPLE;
  PMPI_Comm_rank(MPI_COMM_WORLD, &tracera_job.rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &tracera_job.size);
  PMPI_Comm_dup(MPI_COMM_WORLD, &tracera_job.side);
  tracera_start_watch();
  tracera_job.is_running = true;
  return result;
}

int MPI_Init(int *argc, char ***argv) { return start_job(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
  return start_job(PMPI_Init_thread(argc, argv, wanted, given));
}

/* Returns null if the communicator is invalid: the collective itself will say so. */
static struct check *start_check(const struct wait *wait, _Atomic bool *passed) {
  struct check *check = tracera_allocate(sizeof *check);
  int colour = wait->site.colour;
  *check = (struct check){
      .wait = *wait, .ours = {colour, -colour}, .held = MPI_REQUEST_NULL, .passed = passed};
  if (PMPI_Iallreduce(check->ours, check->all, 2, MPI_INT, MPI_MAX, wait->comm, &check->request)) {
    free(check);
    return NULL;
  }
  tracera_lock();
  *pending_end = check;
  pending_end = &check->next;
  tracera_unlock();
  return check;
}

/* Says whether the check at `link` has passed, and if so removes it. */
static bool finish_check(struct check **link) {
  struct check *check = *link;
  int is_done = 0;
  PMPI_Test(&check->request, &is_done, MPI_STATUS_IGNORE);
  if (!is_done)
    return false;
  /* On an intercommunicator the result is the other group's, so ours need not be in its range. */
  if (check->all[0] != check->ours[0] || check->all[1] != check->ours[1])
    tracera_fail("the ranks of a communicator are at different calls", &check->wait,
                 check->wait.comm);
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
    if ((*link)->wait.comm == stalled || !finish_check(link)) {
      stalled = (*link)->wait.comm;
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

static void check_and_wait(struct wait *wait) {
  _Atomic bool passed = false;
  if (start_check(wait, &passed))
    while (!passed)
      tracera_keep_waiting(wait);
}

static void check(struct site site, MPI_Comm comm) {
  announced.colour = site.colour;
  announced.comm = comm;
  announced.check = NULL;
  if (!tracera_job.is_running || comm == MPI_COMM_NULL)
    return;
  struct wait wait = {.site = site, .comm = comm, .is_for_check = true};
  if (site.colour < NON_BLOCKING) {
    check_and_wait(&wait);
  } else {
    /* Keeps the list short in a program that frees its requests. */
    tracera_lock();
    while (pending && finish_check(&pending)) {
    }
    tracera_unlock();
    announced.check = start_check(&wait, NULL);
  }
}

void check_collective_MPI(int colour, const char *name, int line, const char *warning,
                          const char *file, uintptr_t comm) {
  check((struct site){colour, name, line, warning, file}, (MPI_Comm)comm);
}

void tracera_check_once(int colour, const char *name, MPI_Comm comm) {
  if (announced.colour != colour || announced.comm != comm)
    check((struct site){.colour = colour, .name = name}, comm);
  announced.colour = LEAVING;
}

void tracera_attach(MPI_Request request) {
  tracera_lock();
  /* Another thread may have finished the check, so it is only touched if it is still listed. */
  for (struct check *check = pending; check && announced.check; check = check->next)
    if (check == announced.check && check->wait.comm == announced.comm)
      check->held = request;
  tracera_unlock();
}

/* Looks for a check that holds `request` or, if that is null, for one on `comm`. */
static bool find_check(MPI_Request request, MPI_Comm comm, struct wait *wait) {
  tracera_lock();
  const struct check *check = pending;
  while (check && (request != MPI_REQUEST_NULL ? check->held != request
                                               : comm != MPI_COMM_NULL && check->wait.comm != comm))
    check = check->next;
  if (check && wait) {
    wait->site = check->wait.site;
    wait->comm = check->wait.comm;
    wait->is_for_check = true;
  }
  tracera_unlock();
  return check;
}

bool tracera_is_held(MPI_Request request, struct wait *wait) {
  return request != MPI_REQUEST_NULL && find_check(request, MPI_COMM_NULL, wait);
}

/* Waits for the checks on `comm`, or for all if that is null. */
static void finish_checks(MPI_Comm comm) {
  for (struct wait wait = {0}; find_check(MPI_REQUEST_NULL, comm, &wait);)
    tracera_keep_waiting(&wait);
}

/* A report needs the communicator, so its checks must finish before it goes. */
int MPI_Comm_free(MPI_Comm *comm) {
  if (tracera_job.is_running && comm && *comm != MPI_COMM_NULL)
    finish_checks(*comm);
  return PMPI_Comm_free(comm);
}

static void finalize(struct site site) {
  struct wait wait = {.site = site, .comm = MPI_COMM_WORLD, .is_for_check = true};
  check_and_wait(&wait);
  finish_checks(MPI_COMM_NULL);
  tracera_job.is_running = false;
  tracera_stop_watch();
  PMPI_Comm_free(&tracera_job.side);
}

int MPI_Finalize(void) {
  if (tracera_job.is_running)
    finalize((struct site){.colour = LEAVING, .name = "MPI_Finalize"});
  return PMPI_Finalize();
}

/* The other ranks may never reach a check, so this waits for a short time only. */
static void quit(struct wait *wait) {
  static _Atomic bool passed, has_quit;
  int is_main = true, level;
  PMPI_Query_thread(&level);
  if (level != MPI_THREAD_MULTIPLE)
    PMPI_Is_thread_main(&is_main);
  if (!is_main || has_quit)
    return;
  has_quit = true;
  wait->comm = MPI_COMM_WORLD;
  wait->is_for_check = true;
  double end = PMPI_Wtime() + QUIT_PATIENCE;
  if (start_check(wait, &passed))
    while (!passed && PMPI_Wtime() < end)
      tracera_keep_waiting(wait);
  if (!passed) {
    struct record record;
    tracera_describe(&record, tracera_job.rank, &wait->site, NULL);
    fprintf(stderr, "tracera: rank %d leaves alone: it reached %s\n", record.who, record.what);
  }
}

void tracera_mpi_leave(const struct site *site, enum way way, int status) {
  if (!tracera_job.is_running)
    return;
  struct wait wait = {.site = *site, .status = status};
  wait.site.colour = QUITTING;
  if (way == FINALIZE)
    finalize(*site);
  else if (way == ABORT)
    quit(&wait);
  else
    exiting = wait;
}

/* Runs after exit handlers and the destructors of C++, which may still call MPI_Finalize. */
__attribute__((destructor)) static void check_at_exit(void) {
  /* If the exit was not announced, MPI itself may be ending the process from inside a call. */
  if (tracera_job.is_running && exiting.site.file)
    quit(&exiting);
}
