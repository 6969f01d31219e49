/* What the MPI files of the runtime share. They call MPI only through its PMPI_ names.
 *
 * The runtime must not change a correct program. So it raises no error that the program's own call
 * would not raise, sends nothing to a process that may lack the runtime, and makes a rank wait only
 * where MPI is allowed to. */

#ifndef TRACERA_MPI_RUNTIME_H
#define TRACERA_MPI_RUNTIME_H

#include "runtime.h"

#include <mpi.h>
#include <stdbool.h>

/* The colour of leaving without MPI_Finalize, which matches no call but another such exit. */
enum { QUITTING = FIRST_OPENMP - 1 };

struct job {
  /* From the end of MPI_Init to the check in MPI_Finalize, if all ranks have the runtime. */
  _Atomic bool is_running;
  /* Whether the program may hold requests that advance only when they are tested or waited for. */
  _Atomic bool has_polled_requests;
  /* Whether several threads may be in MPI at once. */
  bool is_threaded;
  int rank, size;
  /* A copy of MPI_COMM_WORLD for the runtime's own messages. */
  MPI_Comm side;
};
INTERNAL extern struct job tracera_job;

/* Who belongs to a communicator. */
struct members {
  /* False if one is from another job, or there is nobody to disagree with. */
  bool are_checked;
  bool is_inter;
  /* `peers` is the size of the remote group, if there is one, and otherwise of the local one. */
  int rank, peers;
  /* Of both groups: how many they are, and the lowest of their ranks in MPI_COMM_WORLD. */
  int count, lowest;
};

/* How far a signature can be compared: MPI_BYTE only by its size, and MPI_PACKED not at all. */
enum blur { SHARP, SIZE_ONLY, OPAQUE };

/* A sequence of basic datatypes. Equal sequences have equal hashes, however they were built. */
struct signature {
  /* The hash is a polynomial, and `shift` is its base to the power of the length. */
  uint64_t hash, shift, length, bytes;
  /* The type of all elements, or MPI_DATATYPE_NULL if they differ. */
  MPI_Datatype element;
  enum blur blur;
};

/* The data for each peer: the same count and type for all, unless there are arrays of them. */
struct buffer {
  MPI_Count count;
  MPI_Datatype type;
  const void *counts;
  /* The size of one of `counts`, or 0 if there is no such array. */
  size_t count_size;
  const MPI_Datatype *types;
  bool has_types;
};

/* Who sends to whom. In SAME all describe one buffer; in SHARES rank i gets part i of one. */
enum shape { NO_DATA, SAME, SHARES, GATHER, SCATTER, ALLGATHER, ALLTOALL };

/* The arguments of a collective that must match across its members. */
struct arguments {
  enum shape shape;
  bool has_root, has_op, in_place;
  int root;
  MPI_Op op;
  struct buffer send, receive;
};

enum { SENT, RECEIVED };

/* The values that the members gave, as the highest and the complement of the lowest. Zeros mean
 * that none gave any. */
struct range {
  uint64_t high, not_low;
};

/* What a check reduces over the members. It holds nothing but words. */
struct claim {
  struct range colour, root, op, bytes[2], hash[2];
  uint64_t blur;
  /* Where each pair of ranks has counts of its own, a hash of each message is added by its sender
   * and subtracted by its receiver. */
  uint64_t byte_balance, hash_balance;
};

enum mismatch { MATCH, OTHER_CALL, OTHER_ROOT, OTHER_OP, OTHER_DATA };

/* The arguments as a report gives them. It outlives the program's handles and arrays. */
struct summary {
  int root;
  const char *op;
  bool has_data[2], is_total;
  struct signature data[2];
};

/* A call that a rank has reached. */
struct call {
  struct site site;
  /* MPI_COMM_NULL unless it is a collective. It may have been freed since. */
  MPI_Comm comm;
  char comm_name[MPI_MAX_OBJECT_NAME];
  struct members members;
  struct summary summary;
  /* The exit status, if the rank is leaving. */
  int status;
};

/* A rank's stay in a call that cannot go on without other ranks. */
struct wait {
  struct call call;
  /* Whether it waits for a check. Otherwise it waits for data, which may be on its way. */
  bool is_for_check;
  unsigned polls;
  double start;
};

/* mpi_job.c */

INTERNAL void tracera_lock(void);
INTERNAL void tracera_unlock(void);
/* Says so, once, if MPI was started behind the back of the runtime. */
INTERNAL void tracera_expect_start(void);
INTERNAL void tracera_nap(double seconds);
/* Ends the job, since the variable `name` does not hold `expected`. */
INTERNAL void tracera_refuse_setting(const char *name, const char *expected);

/* mpi_roll_call.c */

/* Whether every rank of MPI_COMM_WORLD has the runtime. All that have it get the same answer. */
INTERNAL bool tracera_all_are_present(void);

/* mpi_members.c */

INTERNAL void tracera_start_members(void);
/* Returns MPI's error if `comm` is not a communicator. Its handler has then been called. */
INTERNAL int tracera_members(MPI_Comm comm, struct members *members);

/* mpi_signature.c */

INTERNAL void tracera_start_signatures(void);
/* Returns false if `type` is not a datatype. */
INTERNAL bool tracera_signature(MPI_Datatype type, struct signature *signature);
INTERNAL struct signature tracera_repeat(struct signature signature, uint64_t count);
INTERNAL struct signature tracera_append(struct signature first, struct signature second);
INTERNAL uint64_t tracera_mix(uint64_t value);

/* mpi_claim.c */

/* Fills `claim` and the summary of `call`. Returns false if MPI is bound to refuse the arguments. */
INTERNAL bool tracera_claim(struct call *call, const struct arguments *arguments,
                            struct claim *claim);
INTERNAL void tracera_merge_claims(const struct claim *from, struct claim *into);
/* `all` is the reduction over the members or, on an intercommunicator, over the other group. */
INTERNAL enum mismatch tracera_compare(const struct claim *ours, const struct claim *all,
                                       bool is_inter);

/* mpi_check.c */

INTERNAL void tracera_start_checks(void);
/* The place that check_collective_MPI has just given for this call, if it has. */
INTERNAL struct site tracera_site(int colour, const char *name);
/* Checks a collective that is about to be called. Sets `*ticket` if the check goes on beside it.
 * Returns an error only where the collective would have raised the same. */
INTERNAL int tracera_check(int colour, const char *name, MPI_Comm comm,
                           const struct arguments *arguments, uint64_t *ticket);
/* The check of a rank that leaves. It gives up after `seconds`, unless 0, and then returns false. */
INTERNAL bool tracera_check_leaving(struct site site, int status, double seconds);
/* Makes `request`, which a non-blocking collective has just returned, wait for its check. */
INTERNAL void tracera_attach(uint64_t ticket, MPI_Request request);
INTERNAL void tracera_detach(MPI_Request request);
/* Whether a check of `request` is unfinished. If so, `wait`, unless null, is made to name it. */
INTERNAL bool tracera_is_held(MPI_Request request, struct wait *wait);
/* Finishes the checks that can be finished, and ends the job if one has failed. */
INTERNAL void tracera_poll_checks(void);
/* Waits for those that are left. No more may be started. */
INTERNAL void tracera_finish_checks(void);
/* To be called each time that a wait finds that it must go on. */
INTERNAL void tracera_keep_waiting(struct wait *wait);

/* mpi_persistent.c */

/* To be called by all members when they have made the persistent collective `request`. */
INTERNAL void tracera_escort(MPI_Request request, MPI_Comm comm);
/* The start of `request` that not all members have made yet, or null. The caller holds the lock. */
INTERNAL const struct call *tracera_lonely_start(MPI_Request request);

/* mpi_deadlock.c */

INTERNAL void tracera_start_watch(void);
/* The caller holds the lock. */
INTERNAL void tracera_watch(const struct wait *wait, double now);
/* To be called by all ranks together. */
INTERNAL void tracera_stop_watch(void);

/* mpi_failure.c */

INTERNAL void tracera_describe_call(struct record *record, const struct call *call,
                                    enum mismatch mismatch);
/* Reports what each member of the call's communicator reached, and ends the job. Each member
 * should call it. */
INTERNAL _Noreturn void tracera_fail(const struct call *call, enum mismatch mismatch);
/* The same for all ranks, which wait for each other. */
INTERNAL _Noreturn void tracera_fail_deadlock(const struct call *call);

#endif
