// Each arm has a loop, and one is longer by a turn.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  if (rank == 0) { // cause
    for (int i = 0; i < 151; i++)
      MPI_Barrier(WORLD); // warning
  } else {
    for (int i = 0; i < 150; i++)
      MPI_Barrier(WORLD);
  }
  FINISH(0);
}
