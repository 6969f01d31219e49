// The number of turns depends on the rank.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  for (int i = 0; i <= rank; i++) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(0);
}
