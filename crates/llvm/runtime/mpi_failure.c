/* Gathers what each rank reached, prints one report and ends the job.
 *
 * The member with the lowest rank in MPI_COMM_WORLD reports. The records go over the runtime's own
 * communicator, since the program's may be out of step by now. Every wait has a time limit: a rank
 * whose failed check is non-blocking may be busy elsewhere. */

#define _POSIX_C_SOURCE 200809L

#include "mpi_runtime.h"

#include <stdlib.h>
#include <time.h>

/* How long the reporter waits for records, in seconds. The others wait twice as long for it. */
static const double GATHER_TIME = 2;
/* How long the launcher gets to pass on the output before the job is killed, in seconds. */
static const double DRAIN_TIME = 0.1;
enum { RECORD_TAG = 1 };

static void nap(double seconds) { nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL); }

/* Adds the world ranks of `group` to `members`, and frees the group. */
static void add_members(MPI_Group group, bool *members) {
  MPI_Group world;
  int size;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_size(group, &size);
  for (int rank = 0, in_world; rank < size; rank++) {
    PMPI_Group_translate_ranks(group, 1, &rank, world, &in_world);
    if (in_world != MPI_UNDEFINED)
      members[in_world] = true;
  }
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
}

/* For each rank of the world, whether it belongs to `comm`. */
static bool *members_of(MPI_Comm comm) {
  bool *members = tracera_allocate(tracera_job.size * sizeof *members);
  for (int rank = 0; rank < tracera_job.size; rank++)
    members[rank] = false;
  MPI_Group group;
  int is_inter;
  PMPI_Comm_group(comm, &group);
  add_members(group, members);
  PMPI_Comm_test_inter(comm, &is_inter);
  if (is_inter) {
    PMPI_Comm_remote_group(comm, &group);
    add_members(group, members);
  }
  return members;
}

static void describe_wait(struct record *record, const struct wait *wait) {
  char name[MPI_MAX_OBJECT_NAME + 64] = "";
  bool has_comm = wait->is_for_check && wait->site.colour != LEAVING && wait->site.colour < QUITTING;
  if (has_comm) {
    int length, size;
    PMPI_Comm_get_name(wait->comm, name, &length);
    PMPI_Comm_size(wait->comm, &size);
    if (length == 0)
      snprintf(name, sizeof name, "a communicator of size %d", size);
  }
  tracera_describe(record, tracera_job.rank, &wait->site, has_comm ? name : NULL);
  record->status = wait->status;
}

/* Receives records until `wanted` are there or the time is up, and returns how many there are. */
static int gather(struct record *records, int wanted, double seconds) {
  int count = 1;
  for (double end = PMPI_Wtime() + seconds; count < wanted && PMPI_Wtime() < end;) {
    int has_arrived;
    MPI_Status status;
    PMPI_Iprobe(MPI_ANY_SOURCE, RECORD_TAG, tracera_job.side, &has_arrived, &status);
    if (has_arrived)
      PMPI_Recv(&records[count++], sizeof *records, MPI_BYTE, status.MPI_SOURCE, RECORD_TAG,
                tracera_job.side, MPI_STATUS_IGNORE);
    else
      nap(0.001);
  }
  return count;
}

void tracera_fail(const char *headline, const struct wait *wait, MPI_Comm among) {
  tracera_job.is_running = false;
  fflush(stdout);
  /* A mismatched collective that is under way may fail, which must not cut the report short. */
  PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  PMPI_Comm_set_errhandler(tracera_job.side, MPI_ERRORS_RETURN);

  bool *members = members_of(among);
  int reporter = 0, member_count = 0;
  for (int rank = tracera_job.size; rank-- > 0;) {
    reporter = members[rank] ? rank : reporter;
    member_count += members[rank];
  }
  bool reports = reporter == tracera_job.rank;
  struct record *records = tracera_allocate((reports ? member_count : 1) * sizeof *records);
  describe_wait(&records[0], wait);

  int count = 1;
  if (reports) {
    count = gather(records, member_count, GATHER_TIME);
  } else {
    MPI_Request request;
    PMPI_Isend(records, sizeof *records, MPI_BYTE, reporter, RECORD_TAG, tracera_job.side, &request);
    for (double end = PMPI_Wtime() + 2 * GATHER_TIME; PMPI_Wtime() < end; nap(0.001)) {
      int is_done;
      PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
  }

  /* A rank that was failing anyway keeps its exit status. */
  int status = EXIT_FAILURE;
  for (int i = 0; i < count; i++)
    status = records[i].status & 0xff ? records[i].status : status;
  tracera_report(headline, "rank", records, count);
  if (count < member_count)
    fprintf(stderr, "  (of %d ranks, %d gave no answer)\n", member_count, member_count - count);
  nap(DRAIN_TIME);
  PMPI_Abort(MPI_COMM_WORLD, status);
  _Exit(status);
}
