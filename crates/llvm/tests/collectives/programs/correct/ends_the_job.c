// An error check that ends the job leaves nobody waiting, whatever its status and whoever makes it.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int mine = 0, bad;
  if (argc > 1 && rank == 0)
    MPI_Abort(WORLD, 1);
  MPI_Sendrecv(&mine, 1, MPI_INT, (rank + 1) % size, 0, &bad, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD,
               MPI_STATUS_IGNORE);
  if (bad > 2)
    exit(bad);
  MPI_Barrier(WORLD);
  if (bad == 2)
    exit(0);
  MPI_Barrier(WORLD);
  if (bad == 1)
    return 3;
  FINISH(bad);
}
