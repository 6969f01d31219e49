/* Makes each call that the runtime replaces fail, and prints what the program can see of that. With
 * an argument the errors go to a handler, and otherwise they are returned. It needs 2 ranks. */

#include "../prelude.h"

static int rank, handled;

static void count_error(MPI_Comm *comm, int *code, ...) { handled++; }

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

static void show(int line, int code) {
  printf("rank %d, line %d: class %d, handled %d\n", rank, line, class_of(code), handled);
  handled = 0;
}
#define SHOW(call) show(__LINE__, call)

/* Only `comm` tolerates errors here, so one that is raised elsewhere ends the job. */
static void messages(MPI_Comm comm) {
  int in[4] = {1, 2, 3, 4}, out[4], other = 1 - rank;
  MPI_Status status;
  SHOW(MPI_Send(in, -1, MPI_INT, other, 0, comm));
  SHOW(MPI_Ssend(in, 1, MPI_INT, 7, 0, comm));
  SHOW(MPI_Recv(out, -1, MPI_INT, other, 0, comm, &status));
  SHOW(MPI_Recv(out, 1, MPI_DATATYPE_NULL, other, 0, comm, &status));
  SHOW(MPI_Recv(out, 1, MPI_INT, 7, 0, comm, &status));
  SHOW(MPI_Probe(other, -9, comm, &status));
  SHOW(MPI_Sendrecv(in, 1, MPI_INT, other, 0, out, -1, MPI_INT, other, 0, comm, &status));
  SHOW(MPI_Sendrecv(in, 1, MPI_INT, other, 0, out, 1, MPI_INT, 7, 0, comm, &status));
  SHOW(MPI_Sendrecv(in, 4, MPI_INT, other, 1, out, 1, MPI_INT, other, MPI_ANY_TAG, comm, &status));
  SHOW(rank ? MPI_Recv(out, 1, MPI_INT, 0, 2, comm, &status) : MPI_Send(in, 4, MPI_INT, 1, 2, comm));
  SHOW(MPI_Sendrecv(in, 2, MPI_INT, other, 3, out, 4, MPI_INT, other, MPI_ANY_TAG, comm, &status));
  printf("rank %d: tag %d from %d\n", rank, status.MPI_TAG, status.MPI_SOURCE);
  SHOW(MPI_Recv(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &status));
  printf("rank %d: tag %d from %d\n", rank, status.MPI_TAG, status.MPI_SOURCE);

  MPI_Datatype strided;
  MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
  in[0] = in[1] = in[2] = 10 + rank;
  SHOW(MPI_Sendrecv_replace(in, 1, strided, other, 4, other, 4, comm, &status));
  MPI_Type_commit(&strided);
  SHOW(MPI_Sendrecv_replace(in, -1, strided, other, 4, other, 4, comm, &status));
  SHOW(MPI_Sendrecv_replace(in, 1, strided, 7, 4, other, 4, comm, &status));
  SHOW(MPI_Sendrecv_replace(in, 0, strided, other, 4, other, 4, comm, &status));
  SHOW(MPI_Sendrecv_replace(in, 1, strided, other, 5, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status));
  MPI_Get_count(&status, MPI_INT, out);
  printf("rank %d: %d with tag %d: %d %d %d\n", rank, *out, status.MPI_TAG, in[0], in[1], in[2]);
  MPI_Type_free(&strided);
}

static void collectives(MPI_Comm comm) {
  int in[4] = {0}, out[4], counts[2] = {-1, -1}, at[2] = {0};
  MPI_Comm made;
  MPI_Request request;
  /* These fail before they involve the other rank, so one rank may make them alone. */
  if (rank == 1) {
    SHOW(MPI_Bcast(in, 1, MPI_INT, 7, comm));
    SHOW(MPI_Bcast(in, -1, MPI_INT, 0, comm));
    SHOW(MPI_Scan(in, out, 1, MPI_INT, MPI_OP_NULL, comm));
    SHOW(MPI_Allgather(in, 1, MPI_DATATYPE_NULL, out, 1, MPI_INT, comm));
    SHOW(MPI_Alltoallv(in, counts, at, MPI_INT, out, counts, at, MPI_INT, comm));
    SHOW(MPI_Ibcast(in, -1, MPI_INT, 0, comm, &request));
    SHOW(MPI_Reduce_init(in, out, 1, MPI_INT, MPI_SUM, -7, comm, MPI_INFO_NULL, &request));
  }
  SHOW(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, comm));
  /* Open MPI does not look for these mistakes, and crashes. */
#ifndef OPEN_MPI
  SHOW(MPI_Ibarrier(comm, NULL));
#endif
  SHOW(MPI_Cart_create(comm, 1, (int[]){9}, in, 0, &made));
  SHOW(MPI_Barrier(comm));
}

static void requests(void) {
  int in[4] = {0}, out[2], other = 1 - rank, index, count, flag;
  MPI_Request pair[2], null = MPI_REQUEST_NULL;
  MPI_Status statuses[2];
  for (int way = 0; way < 4; way++) {
    MPI_Irecv(out, 1, MPI_INT, other, 0, WORLD, &pair[0]);
    MPI_Irecv(out + 1, 1, MPI_INT, other, 1, WORLD, &pair[1]);
    MPI_Barrier(WORLD);
    MPI_Send(in, 4, MPI_INT, other, 1, WORLD);
    if (way == 0)
      SHOW(MPI_Wait(&pair[1], statuses));
    if (way == 1)
      SHOW(MPI_Waitany(2, pair, &index, statuses));
    if (way == 2)
      SHOW(MPI_Waitsome(2, pair, &count, in, statuses));
    MPI_Barrier(WORLD);
    MPI_Send(in, 1, MPI_INT, other, 0, WORLD);
    /* Whether the first is still pending must not depend on timing. */
    MPI_Barrier(WORLD);
    statuses[0].MPI_ERROR = statuses[1].MPI_ERROR = MPI_ERR_OTHER;
    SHOW(MPI_Waitall(2, pair, statuses));
    printf("rank %d, way %d: %d %d\n", rank, way, class_of(statuses[0].MPI_ERROR),
           class_of(statuses[1].MPI_ERROR));
  }
  SHOW(MPI_Wait(NULL, statuses));
  SHOW(MPI_Test(&null, NULL, statuses));
  SHOW(MPI_Waitall(-1, pair, statuses));
  SHOW(MPI_Testall(-1, pair, &flag, statuses));
  SHOW(MPI_Testany(-1, pair, &index, &flag, statuses));
  SHOW(MPI_Testsome(-1, pair, &count, in, statuses));
  SHOW(MPI_Start(&null));
  SHOW(MPI_Startall(1, &null));
  SHOW(MPI_Request_free(&null));
  SHOW(MPI_Barrier(MPI_COMM_NULL));
#ifndef OPEN_MPI
  SHOW(MPI_Barrier((MPI_Comm)MPI_INT));
#endif
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  setvbuf(stdout, line_buffer, _IOLBF, sizeof line_buffer);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Errhandler handler = MPI_ERRORS_RETURN;
  if (argc > 1)
    MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, handler);
  messages(comm);
  collectives(comm);
  MPI_Comm_set_errhandler(WORLD, handler);
#ifdef OPEN_MPI
  /* Errors without a communicator go here, as MPI 4 has it. */
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
#endif
  requests();
  MPI_Comm_free(&comm);
  MPI_Finalize();
}
