// Checks that end the whole job leave nobody waiting.

#include "../prelude.h"

#include <assert.h>

int main(int argc, char **argv) {
  START;
  int value = 0;
  if (rank == 0) {
    FILE *file = fopen("/dev/null", "r");
    if (!file)
      exit(1);
    value = fclose(file) + 4;
  }
  for (int i = 0; i < size; i++) {
    int before;
    MPI_Scan(&value, &before, 1, MPI_INT, MPI_SUM, WORLD);
    if (before != 4)
      MPI_Abort(WORLD, 1);
    assert(before + rank >= 4);
  }
  FINISH(value);
}
