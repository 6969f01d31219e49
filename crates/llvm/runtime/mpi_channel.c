/* Gives each communicator a channel when it is made, and keeps that in an attribute of it.
 *
 * A check must not use the program's communicator. Open MPI's MPI_Comm_idup, for one, starts
 * collectives of its own on it at times that differ by rank, and they would be taken for the check's.
 * So the members talk over the runtime's communicator, and name the program's by an id. That of a new
 * one is the ticket of the call that made it.
 *
 * A process that was spawned or connected may lack the runtime, so a communicator that holds one gets
 * no channel. Each member sees that some other is outside its own world, so all agree on that. */

#include "mpi_channel.h"

#include <stdlib.h>

enum { WORLD_ID = 1, SELF_ID };

static int channel_key;
static _Thread_local uint64_t duplicate_id;

struct channel *tracera_copy_channel(const struct channel *channel, uint64_t id) {
  struct channel *copy = tracera_allocate(sizeof *copy);
  *copy = *channel;
  copy->id = id;
  copy->checks = 0;
  return copy;
}

void tracera_expect_duplicate(uint64_t id) { duplicate_id = id; }

/* MPI copies the attributes within the call that asks for a duplicate, even if that does not block. */
static int duplicate_channel(MPI_Comm comm, int key, void *state, void *old, void *copy, int *has_copy) {
  (void)comm, (void)key, (void)state;
  if ((*has_copy = duplicate_id != 0))
    *(void **)copy = tracera_copy_channel(old, duplicate_id);
  return MPI_SUCCESS;
}

static int forget_channel(MPI_Comm comm, int key, void *channel, void *state) {
  (void)comm, (void)key, (void)state;
  free(channel);
  return MPI_SUCCESS;
}

/* Writes the ranks in MPI_COMM_WORLD of the `size` members of `group`, and frees that. Returns the
 * lowest, or -1 if one has none. */
static int find_in_world(MPI_Group group, int size, int *in_world) {
  MPI_Group world;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int *ranks = tracera_allocate(size * sizeof *ranks), lowest = tracera_job.size;
  for (int rank = 0; rank < size; rank++)
    ranks[rank] = rank;
  PMPI_Group_translate_ranks(group, size, ranks, world, in_world);
  for (int rank = 0; rank < size; rank++)
    if (in_world[rank] == MPI_UNDEFINED || in_world[rank] < lowest)
      lowest = in_world[rank] == MPI_UNDEFINED ? -1 : in_world[rank];
  free(ranks);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return lowest;
}

/* Recursive doubling. Each member past the largest power of two has another stand in for it. All
 * number the members alike: `in_world`, turned round by `turn` places. */
static void plan_steps(struct channel *channel, const int *in_world, int turn) {
  int count = channel->members.count, me = (channel->members.rank + count - turn) % count, power = 1;
  while (power <= count / 2)
    power *= 2;
#define STEP(action, member)                                                                       \
  channel->steps[channel->step_count++] = (struct step){action, in_world[((member) + turn) % count]}
  if (me >= power) {
    STEP(SEND_CLAIM, me - power);
    STEP(ADOPT_CLAIM, me - power);
    return;
  }
  if (me + power < count)
    STEP(MERGE_CLAIM, me + power);
  for (int bit = 1; bit < power; bit *= 2) {
    STEP(SEND_CLAIM, me ^ bit);
    STEP(MERGE_CLAIM, me ^ bit);
  }
  if (me + power < count)
    STEP(SEND_CLAIM, me + power);
#undef STEP
}

/* Fills in all but the id. Returns false if a member is from another job. */
static bool find_members(MPI_Comm comm, struct channel *channel) {
  struct members *members = &channel->members;
  int is_inter, size, remote_size = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  PMPI_Comm_rank(comm, &members->rank);
  PMPI_Comm_size(comm, &size);
  if (is_inter)
    PMPI_Comm_remote_size(comm, &remote_size);
  members->is_inter = is_inter;
  members->peers = is_inter ? remote_size : size;
  members->count = size + remote_size;

  int *in_world = tracera_allocate(members->count * sizeof *in_world);
  MPI_Group group;
  PMPI_Comm_group(comm, &group);
  members->lowest = find_in_world(group, size, in_world);
  if (is_inter) {
    PMPI_Comm_remote_group(comm, &group);
    int lowest = find_in_world(group, remote_size, in_world + size);
    if ((members->is_upper = lowest < members->lowest))
      members->lowest = lowest;
  }
  plan_steps(channel, in_world, members->is_upper ? size : 0);
  free(in_world);
  return members->lowest >= 0;
}

void tracera_open_channel(MPI_Comm comm, uint64_t id) {
  struct channel channel = {0};
  if (comm != MPI_COMM_NULL && find_members(comm, &channel))
    PMPI_Comm_set_attr(comm, channel_key, tracera_copy_channel(&channel, id));
}

/* Nothing else can be under way on a communicator that the program has not seen yet. */
void tracera_agree_on_channel(MPI_Comm comm) {
  static _Atomic uint32_t proposals;
  struct channel channel = {0};
  if (comm == MPI_COMM_NULL || !find_members(comm, &channel))
    return;
  int64_t own = (int64_t)tracera_job.rank << 32 | ++proposals, highest;
  /* On an intercommunicator each group gets only the other's, so it takes two turns. */
  for (int turn = 0; turn <= channel.members.is_inter; turn++) {
    PMPI_Allreduce(&own, &highest, 1, MPI_INT64_T, MPI_MAX, comm);
    own = highest > own ? highest : own;
  }
  PMPI_Comm_set_attr(comm, channel_key, tracera_copy_channel(&channel, tracera_mix(~(uint64_t)own)));
}

void tracera_start_channels(void) {
  PMPI_Comm_create_keyval(duplicate_channel, forget_channel, &channel_key, NULL);
  tracera_open_channel(MPI_COMM_WORLD, tracera_mix(WORLD_ID));
  tracera_open_channel(MPI_COMM_SELF, tracera_mix(SELF_ID));
}

int tracera_channel(MPI_Comm comm, struct channel **channel) {
  int has_one = 0, result = PMPI_Comm_get_attr(comm, channel_key, channel, &has_one);
  if (!has_one)
    *channel = NULL;
  return result;
}

uint64_t tracera_next_ticket(struct channel *channel) {
  return tracera_mix(channel->id + tracera_mix(++channel->checks)) | 1;
}
