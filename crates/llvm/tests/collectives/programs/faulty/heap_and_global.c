// The rank goes through a global, the heap and a result.

#include "../prelude.h"

struct task {
  int steps, owner;
} *current;

__attribute__((noinline)) void assign(struct task *task, int owner) { task->owner = owner; }
__attribute__((noinline)) int is_first(void) { return current->owner == 0; }

int main(int argc, char **argv) {
  START;
  current = malloc(sizeof *current);
  current->steps = 3;
  assign(current, rank);
  if (is_first()) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(current->steps);
}
