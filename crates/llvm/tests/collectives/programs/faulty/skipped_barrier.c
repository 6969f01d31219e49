// Only the odd ranks reach the barrier.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  if (rank % 2) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(0);
}
