// Both arms have the same collectives, loops and conditions.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int steps, value = 0;
  if (rank == 0) {
    steps = argc + 2;
    MPI_Bcast(&steps, 1, MPI_INT, 0, WORLD);
    for (int i = 0; i < steps; i++)
      MPI_Reduce(&i, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (size > 2)
      MPI_Barrier(WORLD);
  } else {
    MPI_Bcast(&steps, 1, MPI_INT, 0, WORLD);
    for (int i = 0; i < steps; i++)
      MPI_Reduce(&rank, NULL, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (size > 2)
      MPI_Barrier(WORLD);
  }
  while (steps-- > 0)
    MPI_Barrier(WORLD);
  FINISH(value);
}
