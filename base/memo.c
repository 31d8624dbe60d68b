#include "base/memo.h"

#include <stdatomic.h>

uint32_t memo_new_dictionary(void) {
    static atomic_uint serials;
    return atomic_fetch_add(&serials, 1) + 1;
}
