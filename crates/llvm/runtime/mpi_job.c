/* The state of the job, and the place of the call that a thread is about to make. */

#define _GNU_SOURCE

#include "mpi_job.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct job tracera_job;

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local struct {
  int colour, line;
  const char *warning, *file;
} announced;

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

void check_collective_MPI(int colour, const char *name, int line, const char *warning,
                          const char *file, uintptr_t comm) {
  (void)name, (void)comm;
  static _Atomic bool is_said;
  if (!tracera_job.is_initialised && !is_said) {
    is_said = true;
    fputs("tracera: warning: MPI's collectives are not checked, since MPI_Init did not go through "
          "the runtime; link the executable with tracera-cc\n",
          stderr);
  }
  announced.colour = colour, announced.line = line;
  announced.warning = warning, announced.file = file;
}

struct site tracera_site(int colour, const char *name, void *caller) {
  const char *file = announced.colour == colour ? announced.file : NULL;
  announced.file = NULL;
  return (struct site){colour, name, announced.line, file ? announced.warning : NULL, file,
                       .callers = {caller}};
}
