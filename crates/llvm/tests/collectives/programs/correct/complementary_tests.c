// Each rank passes exactly one of two separate tests.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = 0;
  if (rank == 0) {
    value = 7;
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  }
  puts("between");
  if (rank > 0)
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  FINISH(value);
}
