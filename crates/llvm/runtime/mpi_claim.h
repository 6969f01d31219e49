/* What a rank claims of a collective, and whether the members agree. */

#ifndef TRACERA_MPI_CLAIM_H
#define TRACERA_MPI_CLAIM_H

#include "mpi_channel.h"
#include "mpi_signature.h"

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
  struct range colour, root, op;
  /* For each direction between the groups of an intercommunicator. Otherwise only the first is used. */
  struct range bytes[2], hash[2];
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

/* Fills `claim` and `summary`. Returns false if MPI is bound to refuse the arguments. */
INTERNAL bool tracera_claim(int colour, const struct members *members,
                            const struct arguments *arguments, struct claim *claim,
                            struct summary *summary);
INTERNAL void tracera_merge_claims(const struct claim *from, struct claim *into);
/* `all` is the claims of all members, merged. */
INTERNAL enum mismatch tracera_judge(const struct claim *all);

#endif
