// The depth of a recursion depends on the rank.

#include "../prelude.h"

int descend(int depth) {
  if (depth <= 0) // cause
    return 0;
  MPI_Barrier(WORLD); // warning
  int below = descend(depth - 1);
  printf("back at %d\n", depth);
  return below + 1;
}

int main(int argc, char **argv) {
  START;
  FINISH(descend(rank + 1));
}
