// No data flows from the rank to the flag, only control.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int flag = 0;
  if (rank == size - 1) {
    puts("last");
    flag = 1;
  }
  MPI_Barrier(WORLD);
  if (flag) // cause
    MPI_Bcast(&flag, 1, MPI_INT, 0, WORLD); // warning
  FINISH(flag);
}
