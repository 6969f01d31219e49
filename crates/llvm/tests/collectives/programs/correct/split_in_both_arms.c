// Each arm makes the same split, with its own colour.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm part;
  int value = rank;
  if (rank < 2) {
    puts("low");
    MPI_Comm_split(WORLD, 0, rank, &part);
    MPI_Barrier(part);
  } else {
    MPI_Comm_split(WORLD, 1, rank, &part);
  }
  MPI_Bcast(&value, 1, MPI_INT, 0, part);
  FINISH(value);
}
