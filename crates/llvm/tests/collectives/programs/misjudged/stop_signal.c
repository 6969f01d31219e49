// The root's loop and the workers' end together only because of what is sent.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int go = 1;
  if (rank == 0) {
    for (int i = 0; i < size; i++)
      MPI_Bcast(&go, 1, MPI_INT, 0, WORLD);
    go = 0;
    MPI_Bcast(&go, 1, MPI_INT, 0, WORLD);
  } else {
    while (go)
      MPI_Bcast(&go, 1, MPI_INT, 0, WORLD);
  }
  FINISH(go);
}
