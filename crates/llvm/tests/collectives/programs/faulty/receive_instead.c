// The rank that skips the barrier waits for a message sent after it.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = 0;
  if (rank == 0) { // cause
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Barrier(WORLD); // warning
    MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
  }
  FINISH(value);
}
