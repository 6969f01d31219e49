// The colour is set by a branch, and tested by the same comparison.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int colour, value = rank;
  if (rank < size / 2)
    colour = 3;
  else
    colour = 5;
  MPI_Comm part;
  MPI_Comm_split(WORLD, colour, 0, &part);
  if (rank >= size / 2)
    MPI_Bcast(&value, 1, MPI_INT, 0, part);
  FINISH(value);
}
