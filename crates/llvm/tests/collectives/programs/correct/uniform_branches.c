// The size and the arguments are the same everywhere.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int sum = 0;
  if (size > 2)
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  for (int i = 0; i < (argc > 1 ? atoi(argv[1]) : size); i++) {
    if (i == rank)
      printf("turn %d\n", i);
    MPI_Barrier(WORLD);
  }
  FINISH(sum);
}
