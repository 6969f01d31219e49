// The rank picks the class.

#include "../prelude.h"

#include <memory>

struct Role {
  virtual ~Role() = default;
  virtual void act() {}
};
struct Leader : Role {
  void act() override {
    MPI_Barrier(WORLD); // warning
  }
};

int main(int argc, char **argv) {
  START;
  std::unique_ptr<Role> role(rank == 0 ? new Leader : new Role);
  role->act(); // cause
  FINISH(0);
}
