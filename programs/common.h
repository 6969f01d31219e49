/* What every C and C++ program of the run-time suite shares: its size argument, random numbers, sample
 * text and the checksum that it prints. All of it is deterministic. */
#ifndef COMMON_H
#define COMMON_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

static inline _Noreturn void fail(const char *what) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

/* The first argument says how much work to do. */
static inline int work(int argc, char **argv) {
    REQUIRE(argc > 1 && atoi(argv[1]) > 0);
    return atoi(argv[1]);
}

static uint64_t random_state = 0x9e3779b97f4a7c15;

static inline uint32_t next_random(void) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return random_state >> 33;
}

static uint64_t checksum = 0xcbf29ce484222325;

static inline void absorb(uint64_t value) {
    checksum = (checksum ^ value) * 0x100000001b3;
    checksum ^= checksum >> 29;
}

static inline void absorb_bytes(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) absorb(((const uint8_t *)bytes)[i]);
}

static inline int report(void) {
    printf("checksum %016llx\n", (unsigned long long)checksum);
    return 0;
}

/* Words of skewed frequency, which compress about as well as prose. */
static inline char *sample_text(size_t size) {
    enum { WORDS = 4096, LONGEST = 12 };
    static char words[WORDS][LONGEST];
    for (int w = 0; w < WORDS; w++) {
        int length = 2 + next_random() % (LONGEST - 2);
        for (int i = 0; i < length; i++)
            words[w][i] = "eeettaaoinnshrdlucmfwypvbg"[next_random() % 26];
    }
    char *text = (char *)malloc(size + LONGEST);
    REQUIRE(text);
    for (size_t at = 0; at < size;) {
        uint32_t pick = next_random();
        const char *word = words[pick % WORDS >> (pick >> 16) % 10];
        while (*word) text[at++] = *word++;
        text[at++] = pick >> 27 ? ' ' : '\n';
    }
    return text;
}

#endif
