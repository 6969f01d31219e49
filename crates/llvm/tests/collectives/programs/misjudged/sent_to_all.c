// The ranks agree through messages, which the analysis does not match up.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int steps = 2;
  for (int other = 1; other < size; other++) {
    if (rank == 0)
      MPI_Send(&steps, 1, MPI_INT, other, 0, WORLD);
    if (rank == other)
      MPI_Recv(&steps, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < steps; i++)
    MPI_Barrier(WORLD);
  FINISH(steps);
}
