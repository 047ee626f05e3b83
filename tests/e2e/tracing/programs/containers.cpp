// build: c++ -std=c++17 -O2 -g -pthread containers.cpp -o containers $FLAGS
// Ordinary C++, and each form of new and delete. Prints how much room a block of one byte has.
#include <malloc.h>

#include <map>
#include <memory>
#include <sstream>
#include <vector>

#include "check.h"

struct alignas(128) Wide {
    char bytes[128];
};

template <class T> NAMED T *seen(T *block) { return block; }

NAMED void each_form() {
    REPEAT(100) {
        delete seen(new long);
        delete[] seen(new char[24]);
        delete seen(new (std::nothrow) long);
        delete seen(new Wide);
        delete[] seen(new (std::nothrow) Wide[2]);
        free(seen(reallocarray(seen(calloc(2, 4)), 100, 4)));
    }
    seen(new char[77]);
}

NAMED void too_much() {
    try {
        seen(new char[*seen(new size_t(SIZE_MAX / 4))]);
        CHECK(!"thrown");
    } catch (const std::bad_alloc &) {
    }
}

extern "C" NAMED void work() {
    too_much();
    each_form();
    std::map<std::string, std::vector<std::shared_ptr<int>>> index;
    REPEAT(5000) {
        std::ostringstream key;
        key << "a key too long for a small string " << n % 700;
        index[key.str()].push_back(std::make_shared<int>(n));
    }
}

int main() {
    work();
    printf("%zu\nok\n", malloc_usable_size(seen(malloc(1))));
}
