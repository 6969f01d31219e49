// One case of a switch has no collective.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = 0;
  switch (rank % 3) { // cause
  case 0:
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); // warning
    break;
  case 1:
    puts("resting");
    break;
  default:
    value = 2;
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  }
  FINISH(value);
}
