/* Finds out whether every rank has the runtime, as it need not in `mpiexec a : b`.
 *
 * A rank without it would take any message or collective of ours for the program's. So the ranks
 * answer through the launcher's name service instead. Each publishes its name once its children in
 * a binary tree have, and rank 0 then publishes the verdict "all". A rank that runs out of patience
 * publishes "some". A name can be published only once, so all read the same verdict however slow
 * they are. */

#include "mpi_roll_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The naps grow from the first to the longest. Only they count towards the patience, so a machine
 * that is slow to run the ranks also waits longer for them. All are in seconds. */
static const double FIRST_NAP = 0.0002, LONGEST_NAP = 0.02, ROLL_CALL_PATIENCE = 3;
enum { VERDICT = -1 };

/* Open MPI 5.0 looks in a range that it has not initialised, unless this names one. */
static MPI_Info name_range;

struct name {
  char text[96];
};

/* Jobs may share a name service, so the name holds what launchers say of the job. */
static struct name name_of(int rank) {
  static const char *const variables[] = {"PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID"};
  uint64_t job = tracera_job.size;
  for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
    for (const char *text = getenv(variables[i]); text && *text; text++)
      job = tracera_mix(job + (unsigned char)*text);
  struct name name;
  snprintf(name.text, sizeof name.text, "tracera-%llx-%d", (unsigned long long)job, rank);
  return name;
}

static bool publish(int rank, const char *value) {
  return PMPI_Publish_name(name_of(rank).text, name_range, value) == MPI_SUCCESS;
}

static void withdraw(int rank, const char *value) {
  PMPI_Unpublish_name(name_of(rank).text, name_range, value);
}

static bool look_up(int rank, char *value) {
  return PMPI_Lookup_name(name_of(rank).text, name_range, value) == MPI_SUCCESS;
}

/* Tries a name that no other rank uses. */
static bool has_name_service(void) {
  char value[MPI_MAX_PORT_NAME];
  int own = VERDICT - 1 - tracera_job.rank;
  if (!publish(own, "here"))
    return look_up(own, value);
  withdraw(own, "here");
  return true;
}

static bool call_roll(void) {
  char value[MPI_MAX_PORT_NAME];
  int rank = tracera_job.rank;
  long child = 2L * rank + 1, end = child + 2 < tracera_job.size ? child + 2 : tracera_job.size;
  bool has_answered = false, has_decided = false;
  for (double nap = FIRST_NAP, waited = 0; !look_up(VERDICT, value); waited += nap) {
    while (child < end && look_up((int)child, value))
      child++;
    if (child >= end && rank == 0)
      has_decided |= publish(VERDICT, "all");
    else if (child >= end && !has_answered)
      has_answered = publish(rank, "here");
    else if (waited > ROLL_CALL_PATIENCE)
      has_decided |= publish(VERDICT, "some");
    /* The service has stopped answering. */
    if (waited > 10 * ROLL_CALL_PATIENCE)
      return false;
    tracera_nap(nap = 2 * nap < LONGEST_NAP ? 2 * nap : LONGEST_NAP);
  }
  if (has_answered)
    withdraw(rank, "here");

  /* The verdict "some" stays, since nobody knows when the last rank has read it. */
  if (strcmp(value, "all")) {
    if (has_decided)
      fputs("tracera: warning: MPI's collectives are not checked, since not all ranks have the "
            "runtime\n",
            stderr);
    return false;
  }
  PMPI_Barrier(MPI_COMM_WORLD);
  if (has_decided)
    withdraw(VERDICT, "all");
  return true;
}

bool tracera_all_are_present(void) {
  if (tracera_job.size == 1)
    return true;
  /* Spawned jobs share their names with each other, and nothing tells them apart. */
  MPI_Comm parent;
  PMPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL)
    return false;

  /* A name that is not there yet is an error. MPI 4 raises it on MPI_COMM_SELF, but MPICH passes it
   * on to MPI_COMM_WORLD for as long as no handler has been set there. */
#ifdef MPICH
  MPI_Comm raised_on[] = {MPI_COMM_WORLD};
#else
  MPI_Comm raised_on[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
#endif
  enum { COUNT = sizeof raised_on / sizeof *raised_on };
  MPI_Errhandler handlers[COUNT];
  for (int i = 0; i < COUNT; i++) {
    PMPI_Comm_get_errhandler(raised_on[i], &handlers[i]);
    PMPI_Comm_set_errhandler(raised_on[i], MPI_ERRORS_RETURN);
  }
  PMPI_Info_create(&name_range);
  PMPI_Info_set(name_range, "range", "nspace");
  bool all = !has_name_service() || call_roll();
  PMPI_Info_free(&name_range);
  for (int i = 0; i < COUNT; i++) {
    PMPI_Comm_set_errhandler(raised_on[i], handlers[i]);
    PMPI_Errhandler_free(&handlers[i]);
  }
  return all;
}
