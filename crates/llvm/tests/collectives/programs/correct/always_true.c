// Every rank is below the size.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int sum = 0;
  if (rank < size)
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  if (rank < 0 || rank > size - 1)
    MPI_Barrier(WORLD);
  FINISH(sum);
}
