// One rank throws past the collective.

#include "../prelude.h"

#include <stdexcept>

static void validate(int rank) {
  if (rank == 1) // cause
    throw std::runtime_error("bad input");
}

int main(int argc, char **argv) {
  START;
  try {
    validate(rank);
    MPI_Barrier(WORLD); // warning
  } catch (const std::exception &error) {
    puts(error.what());
  }
  FINISH(0);
}
