// Functions without linkage names. With -DINLINE they are inlined; otherwise the linker names them.
#include <cstddef>
#include <string>

#ifdef INLINE
#define HOW __attribute__((always_inline))
#else
#define HOW __attribute__((noinline))
#endif

volatile long sink;
typedef struct { long value; } Plain;
enum class Colour { red, green };

namespace geo {
template <typename T> struct Box {
    T value;
    template <typename U> HOW Box(U first, long second) : value(first) { sink = second; }
    HOW bool operator<(const Box &other) const { return (sink = value) < other.value; }
    template <std::size_t N> HOW long scaled(T by) { return sink = N * by; }
};

namespace {
struct Hidden {
    long value;
    HOW explicit Hidden(long start) : value(start) { sink = start; }
    HOW ~Hidden() { sink = value + 1; }
    HOW long get(const std::size_t by, const char *const *names) const { return sink = value * by + **names; }
    HOW void operator()(unsigned short step) { sink = value += step; }
};
} // namespace

static inline HOW void visit(void (*callback)(int), Plain &plain, Colour colour, const std::string &text) {
    sink = (long)callback + plain.value + (long)colour + text.size();
}
} // namespace geo

static inline HOW void nothing() { sink = 11; }
extern "C" inline HOW void c_linkage(int n) { sink = n * 13; }

int main(int argc, char **argv) {
    auto first = [&](int n) HOW { sink = n * argc; };
    {
        auto second = [](long n) HOW { sink = n - 17; };
        second(argc);
    }
    auto third = [&](int n) HOW { sink = n + argc; };
    first(2);
    third(3);
    geo::Hidden hidden(argc);
    hidden(argc);
    Plain plain{hidden.get(argc, argv)};
    geo::visit(nullptr, plain, Colour::green, argv[0]);
    nothing();
    c_linkage(argc);
    geo::Box<int> box('a', argc);
    return box < box || box.scaled<8>(argc) == 0;
}
