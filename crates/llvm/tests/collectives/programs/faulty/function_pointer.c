// The rank picks the function.

#include "../prelude.h"

static void together(void) {
  MPI_Barrier(WORLD); // warning
}
static void alone(void) { puts("alone"); }
void (*roles[])(void) = {together, alone};

int main(int argc, char **argv) {
  START;
  roles[rank % 2](); // cause
  FINISH(0);
}
