/* zlib, with its fast and its lazy match finder. */
#include "codec.h"
#include <zlib.h>

static size_t pack(char *to, size_t room, char *from, size_t size, int round) {
    uLongf written = room;
    REQUIRE(compress2((Bytef *)to, &written, (Bytef *)from, size, round % 2 ? 1 : 6) == Z_OK);
    return written;
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
    uLongf written = room;
    REQUIRE(uncompress((Bytef *)to, &written, (Bytef *)from, size) == Z_OK);
    return written;
}
