/* The main function of the compressors: packs sample text, unpacks it and compares. */
#include "../common.h"

/* Both return the size of what they wrote. `round` may choose the level. */
static size_t pack(char *to, size_t room, char *from, size_t size, int round);
static size_t unpack(char *to, size_t room, char *from, size_t size);

int main(int argc, char **argv) {
    enum { SIZE = 256 << 10, ROOM = 2 * SIZE };
    char *text = sample_text(SIZE), *packed = malloc(ROOM), *unpacked = malloc(ROOM);
    REQUIRE(packed && unpacked);
    for (int round = 0, rounds = work(argc, argv); round < rounds; round++) {
        size_t size = pack(packed, ROOM, text, SIZE, round);
        absorb_bytes(packed, size);
        for (int again = 0; again < 3; again++) REQUIRE(unpack(unpacked, ROOM, packed, size) == SIZE);
        REQUIRE(memcmp(text, unpacked, SIZE) == 0);
    }
    return report();
}
