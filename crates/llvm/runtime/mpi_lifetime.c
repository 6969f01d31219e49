/* The start and the end of the checks: MPI_Init, MPI_Finalize, and an exit without it. */

#define _GNU_SOURCE

#include "mpi_deadlock.h"
#include "mpi_roll_call.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a rank that quits waits to learn what the others are doing, in seconds. */
static const double QUIT_PATIENCE = 1.5;
static const char SWITCH_VARIABLE[] = "TRACERA_COLLECTIVES";

/* The process that called MPI_Init. A child that it forks is no rank. */
static pid_t rank_process;

/* Checks a way out against what all other ranks do, as tracera_await_check does. */
static bool check_leaving(struct site site, double seconds) {
  struct call call = {.site = site, .status = tracera_departure.status};
  struct channel *world;
  tracera_channel(MPI_COMM_WORLD, &world);
  tracera_lock();
  uint64_t ticket = tracera_begin_check(world, &call, &(struct arguments){0}, true);
  tracera_unlock();
  return tracera_await_check(ticket, seconds);
}

/* MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, the oldest last. Libraries use
 * theirs to call collectives, so the last check must come after those: here. No other thread is in
 * MPI by now. */
static int end_job(MPI_Comm self, int key, void *value, void *state) {
  (void)self, (void)key, (void)value, (void)state;
  if (!tracera_job.is_running)
    return MPI_SUCCESS;
  struct site site = tracera_departure.finalize;
  site.name = "MPI_Finalize";
  check_leaving(site, 0);
  /* A check that is left may be one that not all have started. The others then wait in the second. */
  for (struct wait wait = {0}; (wait.ticket = tracera_any_pending());)
    while (tracera_pending_call(wait.ticket))
      tracera_keep_waiting(&wait);
  check_leaving(site, 0);
  tracera_job.is_running = false;
  tracera_stop_watch();
  tracera_stop_checks();
  PMPI_Comm_free(&tracera_job.side);
  return MPI_SUCCESS;
}

static bool is_switched_on(void) {
  const char *text = getenv(SWITCH_VARIABLE);
  if (text && *text && strcmp(text, "on") && strcmp(text, "off"))
    tracera_refuse_setting(SWITCH_VARIABLE, "\"on\" or \"off\"");
  return !text || strcmp(text, "off");
}

static int start_job(int result) {
  if (result != MPI_SUCCESS)
    return result;
  rank_process = getpid();
  tracera_job.is_initialised = true;
  int level, key;
  PMPI_Query_thread(&level);
  tracera_job.is_threaded = level == MPI_THREAD_MULTIPLE;
  PMPI_Comm_rank(MPI_COMM_WORLD, &tracera_job.rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &tracera_job.size);
  if (!is_switched_on() || !tracera_all_are_present())
    return result;

  PMPI_Comm_dup(MPI_COMM_WORLD, &tracera_job.side);
  PMPI_Comm_set_errhandler(tracera_job.side, MPI_ERRORS_ARE_FATAL);
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_job, &key, NULL);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  PMPI_Comm_free_keyval(&key);
  tracera_start_channels();
  tracera_start_signatures();
  tracera_start_checks();
  tracera_start_watch();
  tracera_job.is_running = true;
  return result;
}

int MPI_Init(int *argc, char ***argv) { return start_job(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
  return start_job(PMPI_Init_thread(argc, argv, wanted, given));
}

/* A handler runs with its signal blocked, and may have interrupted MPI itself. */
static bool may_be_in_signal_handler(void) {
  static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS, SIGFPE,
                                SIGSEGV, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    if (sigismember(&blocked, signals[i]))
      return true;
  return false;
}

/* Runs after exit handlers and the destructors of C++, which may still call MPI_Finalize. A rank that
 * fails is ending the job on purpose. If the exit was not announced, MPI itself may be ending the
 * process from inside a call. */
__attribute__((destructor)) static void check_at_exit(void) {
  struct site site = tracera_departure.exit;
  if (!tracera_job.is_running || !site.name || tracera_departure.status != 0 ||
      getpid() != rank_process || may_be_in_signal_handler())
    return;
  int is_main = true;
  if (!tracera_job.is_threaded)
    PMPI_Is_thread_main(&is_main);
  site.colour = QUITTING;
  /* The other ranks may never reach a check, so this waits for a short time only. */
  if (is_main && !check_leaving(site, QUIT_PATIENCE))
    fprintf(stderr, "tracera: rank %d leaves alone: it reached %s at %s:%d\n", tracera_job.rank,
            site.name, site.file, site.line);
}
