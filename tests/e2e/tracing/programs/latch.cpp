// build: c++ -std=c++20 -O2 -g -pthread latch.cpp -o latch
#include <latch>
#include <thread>

#include "check.h"

static std::latch opened(1);

NAMED void wait_for_latch() { opened.wait(), CHECK(opened.try_wait()); }

int main() {
    std::jthread opener([] { usleep(200000), opened.count_down(); });
    wait_for_latch();
    puts("ok");
}
