// A loop runs over a vector whose length depends on the rank.

#include "../prelude.h"

#include <vector>

int main(int argc, char **argv) {
  START;
  std::vector<int> items(rank + 1, 1);
  for (int &item : items) // cause
    MPI_Allreduce(MPI_IN_PLACE, &item, 1, MPI_INT, MPI_SUM, WORLD); // warning
  FINISH(items[0]);
}
