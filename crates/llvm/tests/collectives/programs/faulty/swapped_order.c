// The same two collectives, in two orders.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = 1, sum = 0;
  if (rank == 0) { // cause
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); // warning
    MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
  } else {
    MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD); // warning
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  }
  FINISH(sum);
}
