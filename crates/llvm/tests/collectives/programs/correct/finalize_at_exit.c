// An exit handler finalizes.

#include "../prelude.h"

static void finalize(void) { MPI_Finalize(); }

int main(int argc, char **argv) {
  START;
  atexit(finalize);
  MPI_Barrier(WORLD);
  printf("rank %d\n", rank);
}
