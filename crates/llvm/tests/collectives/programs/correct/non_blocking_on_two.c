// Non-blocking collectives on two communicators start in any order.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm copy;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  int a = rank + 1, b = rank, index, done, indices[2];
  MPI_Comm_dup(WORLD, &copy);
  if (rank % 2) {
    MPI_Ibcast(&a, 1, MPI_INT, 0, WORLD, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, &b, 1, MPI_INT, MPI_SUM, copy, &requests[1]);
  } else {
    MPI_Iallreduce(MPI_IN_PLACE, &b, 1, MPI_INT, MPI_SUM, copy, &requests[1]);
    MPI_Ibcast(&a, 1, MPI_INT, 0, WORLD, &requests[0]);
  }
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  MPI_Waitsome(2, requests, &done, indices, statuses);
  FINISH(1000 * done + 100 * (index + indices[0]) + 10 * a + b);
}
