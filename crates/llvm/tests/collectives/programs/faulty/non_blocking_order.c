// Two non-blocking collectives start in two orders.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = 1, sum = 0;
  MPI_Request requests[2];
  if (rank % 2) { // cause
    MPI_Ibarrier(WORLD, &requests[0]); // warning
    MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]);
  } else {
    MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]); // warning
    MPI_Ibarrier(WORLD, &requests[0]);
  }
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  FINISH(sum);
}
