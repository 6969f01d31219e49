// One rank aborts while the others wait.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  if (rank == 1) // cause
    MPI_Abort(WORLD, 3);
  MPI_Barrier(WORLD); // warning
  FINISH(0);
}
