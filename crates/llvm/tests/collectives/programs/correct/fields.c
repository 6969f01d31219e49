// One field of a structure holds the rank; the others stay uniform.

#include "../prelude.h"

struct context {
  int rank, size;
  MPI_Comm comm;
};

__attribute__((noinline)) struct context open_context(void) {
  struct context context = {.comm = WORLD};
  MPI_Comm_rank(context.comm, &context.rank);
  MPI_Comm_size(context.comm, &context.size);
  return context;
}

__attribute__((noinline)) int smaller(int a, int b) { return a < b ? a : b; }

int main(int argc, char **argv) {
  START;
  struct context context = open_context();
  for (int i = 0; i < smaller(context.size, 3); i++)
    MPI_Barrier(context.comm);
  FINISH(smaller(context.rank, 1));
}
