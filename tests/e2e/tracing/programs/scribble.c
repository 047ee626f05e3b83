// build: cc -D_GNU_SOURCE -O2 -g -fno-builtin scribble.c -o scribble
// A program with a wild pointer: while it allocates, it overwrites words of its own trace buffers.
#include "check.h"

int main(int count, char **words) {
    char line[512];
    uint64_t *start, *end, *header = NULL, *bank = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "erprof-trace") && sscanf(line, "%p-%p", &start, &end) == 2)
            *(end - start < 140000 ? &header : &bank) = start;
    CHECK(header && bank);
    srandom(atoi(words[1]));
    // A bank begins with a page of the header's, the lanes' positions and a large ring.
    REPEAT(300000) {
        free(malloc(n % 100));
        uint64_t *word = n % 5000 ? bank + 1536 + random() % 140000 : n % 10000 ? header + 1 + random() % 8700 : bank + random() % 1536;
        *word ^= (uint64_t)random() << random() % 40;
    }
    puts("ok");
}
