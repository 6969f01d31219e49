/* Who belongs to a communicator, worked out once and kept in an attribute of it.
 *
 * A process that was spawned or connected may lack the runtime, so a communicator that holds one is
 * not checked. Each member sees that some other is outside its own world, so all agree on that. */

#include "mpi_runtime.h"

#include <stdlib.h>

static int members_key;

static int forget_members(MPI_Comm comm, int key, void *members, void *state) {
  (void)comm, (void)key, (void)state;
  free(members);
  return MPI_SUCCESS;
}

void tracera_start_members(void) {
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_members, &members_key, NULL);
}

/* Counts `group` among the members, frees it, and returns its size. */
static int add_group(MPI_Group group, struct members *members) {
  MPI_Group world;
  int size;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_size(group, &size);
  int *ranks = tracera_allocate(2 * (size_t)size * sizeof *ranks), *in_world = ranks + size;
  for (int rank = 0; rank < size; rank++)
    ranks[rank] = rank;
  PMPI_Group_translate_ranks(group, size, ranks, world, in_world);
  for (int rank = 0; rank < size; rank++) {
    if (in_world[rank] == MPI_UNDEFINED)
      members->are_checked = false;
    else if (in_world[rank] < members->lowest)
      members->lowest = in_world[rank];
  }
  members->count += size;
  free(ranks);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return size;
}

static struct members find_members(MPI_Comm comm) {
  struct members members = {.are_checked = true, .lowest = tracera_job.rank};
  MPI_Group group;
  int is_inter;
  PMPI_Comm_rank(comm, &members.rank);
  PMPI_Comm_group(comm, &group);
  members.peers = add_group(group, &members);
  PMPI_Comm_test_inter(comm, &is_inter);
  if ((members.is_inter = is_inter)) {
    PMPI_Comm_remote_group(comm, &group);
    members.peers = add_group(group, &members);
  }
  members.are_checked &= members.count > 1;
  return members;
}

int tracera_members(MPI_Comm comm, struct members *members) {
  struct members *known;
  int is_known, result = PMPI_Comm_get_attr(comm, members_key, &known, &is_known);
  if (result != MPI_SUCCESS)
    return result;
  if (!is_known) {
    known = tracera_allocate(sizeof *known);
    *known = find_members(comm);
    PMPI_Comm_set_attr(comm, members_key, known);
  }
  *members = *known;
  return MPI_SUCCESS;
}
