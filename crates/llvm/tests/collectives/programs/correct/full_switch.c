// Every case of a switch has the collective.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int value = rank;
  switch (rank % 2) {
  case 0:
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    puts("even");
    break;
  case 1:
    puts("odd");
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  }
  FINISH(value);
}
