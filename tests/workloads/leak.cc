// Keeps a tenth of what it makes with `new`, and catches an allocation that fails. Prints
// "FUNCTION BYTES" of what each function has asked for.
#include <cstdio>
#include <new>

#include "workload.h"

struct Order {
    char items[500];
};

static Order *volatile sink;
static volatile std::size_t too_many = 1UL << 50;

FRAME static void keep_order() {
    sink = new Order;
}

FRAME static void drop_order() {
    sink = new Order[9];
    delete[] sink;
    NO_TAIL_CALL();
}

int main() {
    try {
        sink = new Order[too_many];
        return 1;
    } catch (const std::bad_alloc &) {
    }
    const long rounds = 2000;
    for (long i = 0; i < rounds; i++) {
        keep_order();
        drop_order();
    }
    std::printf("keep_order %zu\ndrop_order %zu\n", rounds * sizeof(Order),
                9 * rounds * sizeof(Order));
}
