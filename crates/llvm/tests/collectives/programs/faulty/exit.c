// One rank exits while the others wait.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  if (rank == 1) // cause
    exit(0);
  MPI_Barrier(WORLD); // warning
  FINISH(0);
}
