/* zstd, at levels that use each of its faster match finders. */
#include "codec.h"
#include <zstd.h>

static size_t pack(char *to, size_t room, char *from, size_t size, int round) {
    static const int levels[] = {1, 3, 5, 7};
    size_t written = ZSTD_compress(to, room, from, size, levels[round % 4]);
    REQUIRE(!ZSTD_isError(written));
    return written;
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
    return ZSTD_decompress(to, room, from, size);
}
