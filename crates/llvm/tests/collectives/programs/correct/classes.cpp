// A class wraps MPI, with containers, streams, lambdas and exceptions about.

#include "../prelude.h"

#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

class Job {
public:
  Job(int &argc, char **&argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  ~Job() { MPI_Finalize(); }
  int sum(int value) const {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
    return value;
  }

  std::string name = "job";
  MPI_Comm comm = WORLD;
  int rank, size;
};

int main(int argc, char **argv) {
  Job job(argc, argv);
  std::vector<int> own(job.rank + 1, 1), shared(job.size, 2);
  own.push_back(job.rank);
  job.name += std::to_string(job.rank);
  int total = 0;
  std::function<void(int)> add = [&](int value) { total += job.sum(value); };
  try {
    for (std::size_t i = 0; i < shared.size(); i++)
      add(own.back());
    if (total > 1000)
      throw std::overflow_error("too much");
    std::cout << job.name + ": " + std::to_string(total) + "\n";
    MPI_Barrier(job.comm);
  } catch (const std::exception &error) {
    std::cout << error.what();
  }
}
