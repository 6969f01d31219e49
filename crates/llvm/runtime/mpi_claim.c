/* What a rank claims of a collective, and whether the members' claims agree: on the call, the root,
 * the operation and the type signatures.
 *
 * Only the arguments that MPI reads on this rank are looked at. The others may be anything. */

#include "mpi_claim.h"

static void widen(struct range *range, struct range other) {
  range->high = other.high > range->high ? other.high : range->high;
  range->not_low = other.not_low > range->not_low ? other.not_low : range->not_low;
}

static void include(struct range *range, uint64_t value) {
  widen(range, (struct range){value, ~value});
}

static bool differ(struct range range) {
  return (range.high || range.not_low) && range.high != ~range.not_low;
}

/* The handles of a program's own operations may differ between ranks, so all count as one. */
static void claim_op(MPI_Op op, struct summary *summary, struct claim *claim) {
#define NAMED(op) {op, #op}
  const struct {
    MPI_Op op;
    const char *name;
  } named[] = {NAMED(MPI_SUM),  NAMED(MPI_MAX),  NAMED(MPI_MIN),    NAMED(MPI_PROD),
               NAMED(MPI_LAND), NAMED(MPI_LOR),  NAMED(MPI_LXOR),   NAMED(MPI_BAND),
               NAMED(MPI_BOR),  NAMED(MPI_BXOR), NAMED(MPI_MINLOC), NAMED(MPI_MAXLOC)};
  size_t index = 0, count = sizeof named / sizeof *named;
  while (index < count && named[index].op != op)
    index++;
  summary->op = index < count ? named[index].name : "an operation of the program's";
  include(&claim->op, index);
}

/* The part of `buffer` that is for `peer`. Returns false if MPI will refuse it. */
static bool part_for(const struct buffer *buffer, int peer, struct signature *part) {
  if ((buffer->count_size && !buffer->counts) || (buffer->has_types && !buffer->types))
    return false;
  MPI_Count count = buffer->count_size == 0             ? buffer->count
                    : buffer->count_size == sizeof(int) ? ((const int *)buffer->counts)[peer]
                                                        : ((const MPI_Count *)buffer->counts)[peer];
  *part = (struct signature){0};
  if (count < 0 ||
      (count > 0 && !tracera_signature(buffer->has_types ? buffer->types[peer] : buffer->type, part)))
    return false;
  *part = tracera_repeat(*part, count);
  return true;
}

/* What a rank sends or receives: with each peer from `first` to before `end`, the part of the buffer
 * for that peer or, if `is_own_part`, for this rank. */
struct traffic {
  const struct buffer *buffer;
  int first, end;
  bool is_own_part;
};

static void plan_traffic(const struct arguments *arguments, const struct members *members,
                         struct traffic traffic[2]) {
  struct traffic *sent = &traffic[SENT], *received = &traffic[RECEIVED];
  *sent = (struct traffic){&arguments->send, 0, members->peers, false};
  *received = (struct traffic){&arguments->receive, 0, members->peers, false};
  int root = arguments->root;
  bool is_root = root == (members->is_inter ? MPI_ROOT : members->rank);
  switch (arguments->shape) {
  case SAME:
  case SHARES:
    *received = (struct traffic){&arguments->send, 0, members->peers, true};
    break;
  case GATHER:
  case SCATTER: {
    struct traffic *at_root = arguments->shape == GATHER ? received : sent;
    struct traffic *at_leaf = arguments->shape == GATHER ? sent : received;
    at_leaf->first = root;
    at_leaf->end = root < 0 ? root : root + 1;
    if (!is_root)
      at_root->end = 0;
    else if (arguments->in_place)
      at_leaf->buffer = at_root->buffer;
    break;
  }
  default:
    if (arguments->in_place)
      *sent = (struct traffic){&arguments->receive, 0, members->peers,
                               arguments->shape == ALLGATHER};
  }
}

static bool claim_data(const struct members *members, const struct arguments *arguments,
                       struct claim *claim, struct summary *summary) {
  bool is_per_pair = arguments->send.count_size || arguments->receive.count_size;
  /* Each group of an intercommunicator shares out the other's data in a way of its own. */
  if (members->is_inter && arguments->shape == SHARES)
    return true;

  struct traffic traffic[2];
  plan_traffic(arguments, members, traffic);
  summary->is_total = is_per_pair;
  for (int way = SENT; way <= RECEIVED; way++) {
    struct traffic t = traffic[way];
    /* The two groups of an intercommunicator may send each other different things. */
    bool is_upward = members->is_inter && arguments->shape != SAME && members->is_upper != (way == SENT);
    for (int peer = t.first; peer < t.end && (is_per_pair || peer == t.first); peer++) {
      struct signature part;
      if (!part_for(t.buffer, t.is_own_part ? members->rank : peer, &part))
        return false;
      claim->blur = part.blur > claim->blur ? part.blur : claim->blur;
      summary->has_data[way] = true;
      summary->data[way] = tracera_append(summary->data[way], part);
      if (is_per_pair) {
        uint64_t from = way == SENT ? members->rank : peer, to = way == SENT ? peer : members->rank;
        uint64_t pair = tracera_mix(from << 32 | to << 1 | is_upward), sign = way == SENT ? 1 : -1;
        claim->byte_balance += sign * tracera_mix(pair + part.bytes);
        claim->hash_balance += sign * tracera_mix(pair + part.hash);
      } else {
        include(&claim->bytes[is_upward], part.bytes);
        include(&claim->hash[is_upward], part.hash);
      }
    }
    /* One buffer serves both ways, so the other need not be worked out or reported. */
    if (arguments->shape == SAME)
      break;
  }
  return true;
}

bool tracera_claim(int colour, const struct members *members, const struct arguments *arguments,
                   struct claim *claim, struct summary *summary) {
  *claim = (struct claim){0};
  *summary = (struct summary){0};
  include(&claim->colour, colour);
  if (arguments->has_root) {
    int root = summary->root = arguments->root;
    if (members->is_inter && root == MPI_PROC_NULL)
      return true;
    bool is_itself = members->is_inter && root == MPI_ROOT;
    if (!is_itself && (root < 0 || root >= members->peers))
      return false;
    include(&claim->root, is_itself ? members->rank : root);
  }
  if (arguments->has_op) {
    if (arguments->op == MPI_OP_NULL)
      return false;
    claim_op(arguments->op, summary, claim);
  }
  return arguments->shape == NO_DATA || claim_data(members, arguments, claim, summary);
}

void tracera_merge_claims(const struct claim *from, struct claim *into) {
  widen(&into->colour, from->colour);
  widen(&into->root, from->root);
  widen(&into->op, from->op);
  for (int direction = 0; direction < 2; direction++) {
    widen(&into->bytes[direction], from->bytes[direction]);
    widen(&into->hash[direction], from->hash[direction]);
  }
  into->blur = from->blur > into->blur ? from->blur : into->blur;
  into->byte_balance += from->byte_balance;
  into->hash_balance += from->hash_balance;
}

enum mismatch tracera_judge(const struct claim *all) {
  if (differ(all->colour))
    return OTHER_CALL;
  if (differ(all->root))
    return OTHER_ROOT;
  if (differ(all->op))
    return OTHER_OP;
  bool sizes_differ = all->byte_balance || differ(all->bytes[0]) || differ(all->bytes[1]);
  bool types_differ = all->hash_balance || differ(all->hash[0]) || differ(all->hash[1]);
  return (sizes_differ && all->blur < OPAQUE) || (types_differ && all->blur == SHARP) ? OTHER_DATA
                                                                                      : MATCH;
}
