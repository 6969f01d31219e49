// A rank that is late is not a deadlock.

#include "../prelude.h"

#include <unistd.h>

int main(int argc, char **argv) {
  START;
  int left = -1;
  if (rank == 0)
    usleep(900 * 1000);
  MPI_Barrier(WORLD);
  MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, (rank + size - 1) % size,
               0, WORLD, MPI_STATUS_IGNORE);
  FINISH(left);
}
