/* Two ranks, of which the second waits in the way that the argument names for what never comes. */

#include "../prelude.h"

#include <string.h>

static int large[1 << 18];

int main(int argc, char **argv) {
  START;
  int value = 0, is_done = 0, index;
  MPI_Request requests[2];
#define WAY(name) if (!strcmp(argv[1], name))
  WAY("sends") MPI_Send(large, 1 << 18, MPI_INT, !rank, 0, WORLD);
  if (rank == 0) {
    /* It matches no receive. */
    MPI_Isend(large, 1 << 18, MPI_INT, 1, 7, WORLD, requests);
    MPI_Barrier(WORLD);
  }
  WAY("receive") MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
  WAY("replace") MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
  WAY("large") MPI_Recv_c(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
#endif
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
  MPI_Irecv(large, 1 << 18, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[1]);
  WAY("all") MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  WAY("any") MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  WAY("spin") while (!is_done) MPI_Test(requests, &is_done, MPI_STATUS_IGNORE);
  WAY("count") for (long tries = 0; !is_done && tries < 1L << 60; tries++)
    MPI_Test(requests, &is_done, MPI_STATUS_IGNORE);
  FINISH(0);
}
