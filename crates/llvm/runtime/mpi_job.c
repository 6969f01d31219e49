/* The start and the end of the checks: MPI_Init, MPI_Finalize, and the ways out without it. */

#define _POSIX_C_SOURCE 200809L

#include "mpi_runtime.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* How long a rank that quits waits to learn what the others are doing, in seconds. */
static const double QUIT_PATIENCE = 1.5;
static const char SWITCH_VARIABLE[] = "TRACERA_COLLECTIVES";

struct job tracera_job;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* The process that called MPI_Init. A child that it forks is no rank. */
static pid_t rank_process;
static struct site finalizing = {.colour = LEAVING, .name = "MPI_Finalize"};
/* Where exit() was called, if it was, and with what. */
static struct site exiting;
static int exit_status;

void tracera_lock(void) {
  if (tracera_job.is_threaded)
    pthread_mutex_lock(&mutex);
}

void tracera_unlock(void) {
  if (tracera_job.is_threaded)
    pthread_mutex_unlock(&mutex);
}

void tracera_nap(double seconds) { nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL); }

void tracera_refuse_setting(const char *name, const char *expected) {
  fprintf(stderr, "tracera: error: %s is \"%s\", not %s\n", name, getenv(name), expected);
  /* The launcher needs a moment to pass the message on. */
  tracera_nap(0.1);
  PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, the oldest last. Libraries use
 * theirs to call collectives, so the last check must come after those: here. */
static int end_job(MPI_Comm self, int key, void *value, void *state) {
  (void)self, (void)key, (void)value, (void)state;
  if (tracera_job.is_running) {
    tracera_check_leaving(finalizing, 0, 0);
    tracera_finish_checks();
    tracera_job.is_running = false;
    tracera_stop_watch();
    PMPI_Comm_free(&tracera_job.side);
  }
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
  int level, key;
  PMPI_Query_thread(&level);
  tracera_job.is_threaded = level == MPI_THREAD_MULTIPLE;
  PMPI_Comm_rank(MPI_COMM_WORLD, &tracera_job.rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &tracera_job.size);
  if (!is_switched_on() || !tracera_all_are_present())
    return result;

  PMPI_Comm_dup(MPI_COMM_WORLD, &tracera_job.side);
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_job, &key, NULL);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  PMPI_Comm_free_keyval(&key);
  tracera_start_members();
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

void tracera_expect_start(void) {
  static _Atomic bool is_said;
  if (rank_process || is_said)
    return;
  is_said = true;
  fputs("tracera: warning: MPI's collectives are not checked, since MPI_Init did not go through the "
        "runtime; link the executable with tracera-cc\n",
        stderr);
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

/* The other ranks may never reach a check, so this waits for a short time only. */
static void quit(struct site site, int status) {
  static _Atomic bool has_quit;
  if (getpid() != rank_process || may_be_in_signal_handler())
    return;
  int is_main = true;
  if (!tracera_job.is_threaded)
    PMPI_Is_thread_main(&is_main);
  if (!is_main || has_quit)
    return;
  has_quit = true;
  site.colour = QUITTING;
  if (!tracera_check_leaving(site, status, QUIT_PATIENCE)) {
    struct record record;
    tracera_describe(&record, tracera_job.rank, &site, NULL);
    fprintf(stderr, "tracera: rank %d leaves alone: it reached %s\n", record.who, record.what);
  }
}

void tracera_mpi_leave(const struct site *site, enum way way, int status) {
  if (!tracera_job.is_running)
    return;
  if (way == FINALIZE) {
    finalizing = *site;
  } else if (way == ABORT) {
    quit(*site, status);
  } else {
    exiting = *site;
    exit_status = status;
  }
}

/* Runs after exit handlers and the destructors of C++, which may still call MPI_Finalize. */
__attribute__((destructor)) static void check_at_exit(void) {
  /* If the exit was not announced, MPI itself may be ending the process from inside a call. */
  if (tracera_job.is_running && exiting.file)
    quit(exiting, exit_status);
}
