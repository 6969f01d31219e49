// Arrays on the heap and structures become uniform too.

#include "../prelude.h"

struct settings {
  int steps;
  double tolerance;
};

int main(int argc, char **argv) {
  START;
  struct settings settings = {0};
  if (rank == 0)
    settings.steps = 2;
  MPI_Bcast(&settings, sizeof settings, MPI_BYTE, 0, WORLD);
  int *counts = malloc(size * sizeof *counts);
  counts[rank] = rank % 2;
  MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, counts, 1, MPI_INT, WORLD);
  for (int i = 0; i < size; i++)
    for (int j = 0; j < counts[i] + settings.steps; j++)
      MPI_Barrier(WORLD);
  FINISH(counts[1]);
}
