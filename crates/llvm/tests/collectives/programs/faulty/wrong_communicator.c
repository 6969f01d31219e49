// The odd ranks use the world, and the even ones a copy of it.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm comm;
  MPI_Comm_split(WORLD, 0, size - rank, &comm);
  if (rank % 2) // cause
    comm = WORLD;
  MPI_Barrier(comm); // warning
  FINISH(0);
}
