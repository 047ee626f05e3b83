// build: cc -D_GNU_SOURCE -O2 -g -pthread -fno-builtin sizes.c -o sizes
// Blocks far below, near and far above a sampling interval of 4 KB, in a pattern that would fool
// a sampler with a fixed step.
#include "check.h"

NAMED void tiny(void) { REPEAT(64) free(malloc(16)); }
NAMED void middling(void) { free(calloc(1, 3072)); }
NAMED void huge(void) { free(malloc(1 << 20)); }
NAMED void grown(void) { free(realloc(realloc(NULL, 500), 1500)); }
NAMED void kept(void) { CHECK(malloc(1000)); }

int main(void) {
    REPEAT(40000) {
        tiny();
        middling();
        grown();
        kept();
    }
    REPEAT(100) huge();
    puts("ok");
}
