/* Takes the place of MPI's collectives, through its profiling interface. Each is checked, and then
 * called with the program's own arguments. So code that was compiled without checks takes part.
 *
 * A blocking collective waits for its check. A non-blocking one goes ahead, and its request is held. */

#include "mpi_deadlock.h"

#include <stdlib.h>

/* The channels of windows and files, by their handles. */
static struct table windows, files;

/* One call of a collective. */
struct collective {
  /* What it is called on: a communicator, or else a handle in a table. */
  MPI_Comm comm;
  struct table *table;
  uint64_t handle;
  struct arguments agreed;
  /* What it makes, or that it frees what it is called on. */
  MPI_Comm *comm_made, *bridges;
  MPI_Win *window_made;
  MPI_File *file_made;
  bool duplicates, closes;

  /* Null and 0 if it is not checked. */
  struct channel *channel;
  uint64_t ticket;
};

/* Open MPI makes communicators, also those inside windows and files, with the same collectives on the
 * parent that MPI_Comm_idup starts. The check has let pending duplicates advance, by steps that differ
 * by rank, so the two would get mixed up. All members have started them by now, so they can end first. */
static void finish_duplicates(const struct collective *c, const char *name, void *caller) {
#ifdef OPEN_MPI
  bool waits = c->duplicates || c->comm_made || c->bridges || c->window_made || c->file_made;
  for (struct wait wait = {name, caller}; waits;) {
    tracera_lock();
    waits = tracera_is_duplicating(c->channel);
    tracera_unlock();
    if (waits)
      tracera_keep_waiting(&wait);
  }
#endif
}

/* Returns an error only where the collective would have raised the same. */
static int check(struct collective *c, int colour, const char *name, void *caller) {
  struct call call = {.site = tracera_site(colour, name, caller)};
  if (!tracera_job.is_running)
    return MPI_SUCCESS;
  if (!c->table && c->comm != MPI_COMM_NULL) {
    int length, result = tracera_channel(c->comm, &c->channel);
    if (result != MPI_SUCCESS)
      return result;
    PMPI_Comm_get_name(c->comm, call.name, &length);
  }
  call.kind = !c->table ? "a communicator" : c->table == &windows ? "a window" : "a file";
  tracera_lock();
  /* MPI may give a freed handle to another thread at once, so the runtime forgets it first. */
  if (c->table)
    c->channel = c->closes ? tracera_take(c->table, c->handle) : tracera_find(c->table, c->handle);
  if (c->channel)
    c->ticket = tracera_begin_check(c->channel, &call, &c->agreed, colour < NON_BLOCKING);
  tracera_unlock();
  if (c->ticket && colour < NON_BLOCKING) {
    tracera_await_check(c->ticket, 0);
    finish_duplicates(c, name, caller);
  }
  if (c->duplicates)
    tracera_expect_duplicate(c->ticket);
  return MPI_SUCCESS;
}

static void track_collective(const struct collective *c, int colour, MPI_Request handle) {
  struct request request = {c->table ? FILE_COLLECTIVE : COLLECTIVE, colour >= PERSISTENT};
  if (!request.is_persistent) {
    request.ticket = c->ticket;
    request.parent = c->duplicates && c->ticket ? c->channel->id : 0;
  } else if (c->ticket) {
    int length;
    request.starts = tracera_copy_channel(c->channel, c->ticket);
    PMPI_Comm_get_name(c->comm, request.comm_name = tracera_allocate(MPI_MAX_OBJECT_NAME), &length);
  }
  tracera_track(handle, request);
}

/* Takes in what the collective has made or freed, and returns its `result`. */
static int follow(const struct collective *c, int colour, const MPI_Request *request, int result) {
  if (c->duplicates)
    tracera_expect_duplicate(0);
  if (!tracera_job.is_running)
    return result;
  bool has_made = result == MPI_SUCCESS && c->ticket;
  if (has_made && c->comm_made)
    tracera_open_channel(*c->comm_made, c->ticket);
  if (result == MPI_SUCCESS && c->bridges)
    tracera_agree_on_channel(*c->bridges);

  tracera_lock();
  if (has_made && c->window_made)
    free(tracera_put(&windows, KEY(*c->window_made), tracera_copy_channel(c->channel, c->ticket)));
  if (has_made && c->file_made)
    free(tracera_put(&files, KEY(*c->file_made), tracera_copy_channel(c->channel, c->ticket)));
  if (c->closes && c->channel)
    free(result == MPI_SUCCESS ? c->channel : tracera_put(c->table, c->handle, c->channel));
  if (result == MPI_SUCCESS && request)
    track_collective(c, colour, *request);
  tracera_unlock();
  return result;
}

/* Only the members of the group call it, so it is no collective of `comm`. */
int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made) {
  return follow(&(struct collective){.bridges = made}, 0, NULL,
                PMPI_Comm_create_group(comm, group, tag, made));
}

/* The rest is many functions that only pass their arguments on. Optimising them would slow the link. */
#ifdef __clang__
#pragma clang optimize off
#endif

#define LIST(...) __VA_ARGS__

/* The words of the last column of the table. */
#define ON(communicator) .comm = communicator
#define ON_WINDOW(window) .table = &windows, .handle = KEY(window)
#define ON_FILE(file) .table = &files, .handle = KEY(file)
#define DUPLICATES .duplicates = true
#define SHAPED(how) .agreed.shape = how
#define ROOTED(how) SHAPED(how), .agreed.has_root = true, .agreed.root = root
#define OP .agreed.has_op = true, .agreed.op = op
#define IN_PLACE(buffer) .agreed.in_place = buffer == MPI_IN_PLACE
#define GIVES(...) .agreed.send = __VA_ARGS__
#define GETS(...) .agreed.receive = __VA_ARGS__
#define ONE(n, datatype) {.count = n, .type = datatype}
#define EACH(n, datatype) {.counts = n, .count_size = sizeof *n, .type = datatype}
#define TYPED(n, datatypes)                                                                        \
  {.counts = n, .count_size = sizeof *n, .types = datatypes, .has_types = true}

#define DEFINE(colour, name, request, parameters, values, fields)                                  \
  int MPI_##name parameters {                                                                      \
    struct collective call = {LIST fields};                                                        \
    int result = check(&call, colour, __func__, CALLER);                                           \
    return result ? result : follow(&call, colour, request, PMPI_##name values);                   \
  }

#define BLOCKS(colour, name, ...) DEFINE(colour, name, NULL, __VA_ARGS__)
#define GIVES_STATUS(colour, name, parameters, values, fields)                                     \
  BLOCKS(colour, name, (LIST parameters, MPI_Status * status), (LIST values, status), fields)
#define GOES_AHEAD(colour, name, parameters, values, fields)                                       \
  DEFINE(colour + NON_BLOCKING, name, request, (LIST parameters, MPI_Request * request),           \
         (LIST values, request), fields)
#define IS_KEPT(colour, name, parameters, values, fields)                                          \
  DEFINE(colour + PERSISTENT, name, request,                                                       \
         (LIST parameters, MPI_Info info, MPI_Request * request), (LIST values, info, request),    \
         fields)

/* The forms of MPI 3. */
#define COUNT int
#define OFFSET int
#define SINGLE(colour, name, other, ...) BLOCKS(colour, name, __VA_ARGS__)
#define PAIR(colour, name, other, ...)                                                             \
  BLOCKS(colour, name, __VA_ARGS__) GOES_AHEAD(colour, other, __VA_ARGS__)
#define WIDE_PAIR(colour, name, other, ...)                                                        \
  GIVES_STATUS(colour, name, __VA_ARGS__) GOES_AHEAD(colour, other, __VA_ARGS__)
#define PAIR_4 SINGLE
#define WIDE SINGLE
#define PERSISTS PAIR
#define COUNTED PAIR
#define ROW(kind, ...) kind(__VA_ARGS__)
#include "mpi_collectives.def"
#undef ROW

#if HAS_PERSISTENT_COLLECTIVES
/* Those that MPI 4 adds with the same counts. */
#define NEW_SINGLE(...)
#define NEW_PAIR(...)
#define NEW_WIDE(...)
#define NEW_WIDE_PAIR(...)
#define NEW_PAIR_4(colour, name, other, ...) GOES_AHEAD(colour, other, __VA_ARGS__)
#define NEW_PERSISTS(colour, name, other, ...) IS_KEPT(colour, name##_init, __VA_ARGS__)
#define NEW_COUNTED NEW_PERSISTS
#define ROW(kind, ...) NEW_##kind(__VA_ARGS__)
#include "mpi_collectives.def"
#undef ROW
#endif

#if HAS_LARGE_COUNTS
#undef COUNT
#undef OFFSET
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define LARGE_SINGLE(...)
#define LARGE_PAIR(...)
#define LARGE_PAIR_4(...)
#define LARGE_PERSISTS(...)
#define LARGE_WIDE(colour, name, other, ...) BLOCKS(colour, name##_c, __VA_ARGS__)
#define LARGE_WIDE_PAIR(colour, name, other, ...) WIDE_PAIR(colour, name##_c, other##_c, __VA_ARGS__)
#define LARGE_COUNTED(colour, name, other, ...)                                                    \
  PAIR(colour, name##_c, other##_c, __VA_ARGS__) IS_KEPT(colour, name##_init_c, __VA_ARGS__)
#define ROW(kind, ...) LARGE_##kind(__VA_ARGS__)
#include "mpi_collectives.def"
#endif
