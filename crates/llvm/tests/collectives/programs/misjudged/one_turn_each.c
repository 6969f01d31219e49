// Each rank calls the barrier once, but in another turn of the loop.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  for (int i = 0; i < size; i++) {
    printf("%d\n", i);
    if (i == rank)
      MPI_Barrier(WORLD);
  }
  FINISH(0);
}
