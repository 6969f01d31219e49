// One rank returns while the others wait.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  if (rank == 0) // cause
    return 0;
  MPI_Barrier(WORLD); // warning
  FINISH(0);
}
