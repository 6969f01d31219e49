/* What a correct program may do, and a careless check would turn into a hang or a report. */

#include "../prelude.h"

#include <sys/wait.h>
#include <unistd.h>

static int meet_at_the_end(MPI_Comm self, int key, void *value, void *state) {
  return MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
  START;
  int sum = 0, count = 0, token = 0, key;

  /* A child is no rank. */
  if (fork() == 0)
    _exit(0);
  wait(NULL);

  /* Persistent collectives may be started in any order. */
  MPI_Request requests[2];
  MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[1]);
  for (int turn = 0; turn < 3; turn++, count += sum) {
    MPI_Start(&requests[rank % 2]);
    MPI_Start(&requests[1 - rank % 2]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  /* Freeing a communicator does not wait for its collectives. Open MPI 5.0 itself crashes here. */
#ifndef OPEN_MPI
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  if (rank == 1)
    MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Ibarrier(copy, requests);
  MPI_Comm_free(&copy);
  if (rank == 0)
    MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
#endif

  /* MPI_Finalize runs callbacks, whose collectives match those that others call before it. */
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet_at_the_end, &key, NULL);
  if (rank == 0)
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  else
    MPI_Barrier(WORLD);
  FINISH(count);
}
