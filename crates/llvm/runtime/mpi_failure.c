/* Gathers what each rank reached, prints one report and ends the job.
 *
 * The member with the lowest rank in MPI_COMM_WORLD reports. Every wait has a time limit: a rank
 * whose failed check is non-blocking may be busy elsewhere. */

#include "mpi_failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How long the reporter waits for records, and how long the others wait for it to end the job before
 * each reports for itself, in seconds. Looking up the callers in a large program takes a while. */
static const double GATHER_TIME = 2, REPORT_TIME = 20;
/* How long the launcher gets to pass on the output before the job is killed, in seconds. */
static const double DRAIN_TIME = 0.1;

#define add_text(record, ...) tracera_append_text((record)->what, sizeof(record)->what, __VA_ARGS__)

static void add_data(struct record *record, const struct signature *data) {
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  if (data->length == 0) {
    add_text(record, "nothing");
  } else if (data->element == MPI_DATATYPE_NULL) {
    add_text(record, "%" PRIu64 " bytes of mixed types (signature %04" PRIx64 ")", data->bytes,
             tracera_mix(data->hash) >> 48);
  } else {
    PMPI_Type_get_name(data->element, name, &length);
    add_text(record, "%" PRIu64 " of %s", data->length, name);
  }
}

/* Adds the argument on which the members disagree. */
static void add_argument(struct record *record, const struct summary *summary,
                         enum mismatch mismatch) {
  if (mismatch == OTHER_ROOT && summary->root < 0)
    add_text(record, " with root %s", summary->root == MPI_ROOT ? "MPI_ROOT" : "MPI_PROC_NULL");
  else if (mismatch == OTHER_ROOT)
    add_text(record, " with root %d", summary->root);
  else if (mismatch == OTHER_OP && summary->op)
    add_text(record, " with %s", summary->op);
  if (mismatch != OTHER_DATA)
    return;
  bool has_both = summary->has_data[SENT] && summary->has_data[RECEIVED];
  for (int way = SENT; way <= RECEIVED; way++) {
    if (summary->has_data[way]) {
      add_text(record, !has_both ? " with " : way == SENT ? ", sending " : " and receiving ");
      add_data(record, &summary->data[way]);
    }
  }
  if (summary->is_total)
    add_text(record, " in all");
}

void tracera_describe_call(struct record *record, const struct call *call, enum mismatch mismatch) {
  char unnamed[64];
  if (call->kind)
    snprintf(unnamed, sizeof unnamed, "%s of %d ranks", call->kind, call->members.count);
  struct site site = call->site;
  tracera_trace(&site);
  tracera_describe(record, tracera_job.rank, &site,
                   !call->kind ? NULL : *call->name ? call->name : unnamed);
  add_argument(record, &call->summary, mismatch);
  record->status = call->status;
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
      tracera_nap(0.001);
  }
  return count;
}

static _Noreturn void end_with_report(const char *headline, const struct call *call,
                                      enum mismatch mismatch, int reporter, int member_count) {
  tracera_job.is_running = false;
  fflush(stdout);
  /* A mismatched collective that is under way may fail, which must not cut the report short. */
  PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  PMPI_Comm_set_errhandler(tracera_job.side, MPI_ERRORS_RETURN);

  bool reports = reporter == tracera_job.rank;
  struct record *records = tracera_allocate((reports ? member_count : 1) * sizeof *records);
  tracera_describe_call(&records[0], call, mismatch);

  int count = 1;
  if (reports) {
    count = gather(records, member_count, GATHER_TIME);
  } else {
    MPI_Request request;
    PMPI_Isend(records, sizeof *records, MPI_BYTE, reporter, RECORD_TAG, tracera_job.side, &request);
    for (double end = PMPI_Wtime() + REPORT_TIME; PMPI_Wtime() < end; tracera_nap(0.001)) {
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
  tracera_nap(DRAIN_TIME);
  PMPI_Abort(MPI_COMM_WORLD, status);
  _Exit(status);
}

void tracera_fail(const struct call *call, enum mismatch mismatch) {
  static const char *const headlines[] = {
      [OTHER_CALL] = MISMATCH "the ranks of a communicator are at different calls",
      [OTHER_ROOT] = MISMATCH "the ranks give different roots",
      [OTHER_OP] = MISMATCH "the ranks give different operations",
      [OTHER_DATA] = MISMATCH "the ranks give different type signatures",
  };
  end_with_report(headlines[mismatch], call, mismatch, call->members.lowest, call->members.count);
}

void tracera_fail_deadlock(const struct call *call) {
  end_with_report(MISMATCH "every rank is waiting for another", call, OTHER_CALL, 0,
                  tracera_job.size);
}
