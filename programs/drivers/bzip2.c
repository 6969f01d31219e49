/* bzip2, with small blocks. */
#include "codec.h"
#include <bzlib.h>

void bz_internal_error(int code) { fail("an assertion in bzip2"); }

static size_t pack(char *to, size_t room, char *from, size_t size, int round) {
    unsigned written = room;
    REQUIRE(BZ2_bzBuffToBuffCompress(to, &written, from, size, 1 + round % 3, 0, 0) == BZ_OK);
    return written;
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
    unsigned written = room;
    REQUIRE(BZ2_bzBuffToBuffDecompress(to, &written, from, size, 0, 0) == BZ_OK);
    return written;
}
