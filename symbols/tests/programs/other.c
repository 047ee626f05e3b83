#include "steps.h"

void other(long n) {
    while (n--)
        middle(n * 3);
}

/* With --gc-sections its entries stay behind at address 0, long enough to overlap real code. */
void unused(long n) {
    middle(n);
    __asm__ volatile(".fill 20000, 1, 0x90");
    leaf(n);
}
