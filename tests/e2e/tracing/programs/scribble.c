// build: cc -D_GNU_SOURCE -O2 -g -fno-builtin scribble.c -o scribble
// A program with a wild pointer: while it allocates, it overwrites words of its own trace buffers.
#include "check.h"

int main(int count, char **words) {
    char line[512];
    uint64_t *start = NULL, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "erprof-trace"))
            sscanf(line, "%p-%p", &start, &end);
    CHECK(start);
    srandom(atoi(words[1]));
    // The header, the lanes' positions and the first rings all lie within the first megabytes.
    REPEAT(300000) {
        free(malloc(n % 100));
        uint64_t *word = start + 1 + (n % 5000 ? 9800 + random() % 140000 : random() % 9800);
        *word ^= (uint64_t)random() << random() % 40;
    }
    puts("ok");
}
