/* usage: contexts MILLISECONDS
 * Burns CPU under on_own_stack > leaf, on a stack from makecontext(). */
#include <stdlib.h>
#include <ucontext.h>

#include "workload.h"

static long milliseconds;

static FRAME void leaf(void) {
    BURN(milliseconds);
}

static FRAME void on_own_stack(void) {
    leaf();
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    static char stack[1 << 16];
    static ucontext_t first, second;
    if (argc != 2 || getcontext(&second) < 0)
        return 2;
    milliseconds = NUMBER(argv[1]);
    second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    second.uc_link = &first;
    makecontext(&second, on_own_stack, 0);
    return swapcontext(&first, &second) < 0;
}
