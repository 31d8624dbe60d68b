/* Where things are in the memory of PHP's engine. BPF and the daemon share this. */
#pragma once

#include <linux/types.h>

/* These start as they have since PHP 7.4. */

/* zend_execute_data */
struct php_frame {
    __u64 instruction, pending_call, return_value;
    __u64 function; /* 0 in a frame that only marks a place */
    __u64 object;
    __u32 flags; /* the lowest byte is the type of `object` */
    __u32 argument_count;
    __u64 caller;
};

#define PHP_FRAME_RUNS_FILE (1 << 16) /* or eval()'s text, and no function */
#define PHP_FRAME_ENTERED_FROM_C (1 << 17)
#define PHP_FRAME_IS_GENERATOR (1 << 24)

/* zend_function */
struct php_function {
    __u8 type, argument_flags[3];
    __u32 flags;
    __u64 name, class;
};

enum php_function_type {
    PHP_BUILT_IN = 1,
    PHP_USER_CODE = 2,
    PHP_EVALUATED_CODE = 4,
};

/* In zend_op_array. */
struct php_source {
    __u64 file;
    __u32 first_line, last_line;
};

/* zend_op */
#define PHP_INSTRUCTION_SIZE 32
#define PHP_INSTRUCTION_LINE_AT 24

/* zend_string, whose bytes follow. */
struct php_string {
    __u32 references, type;
    __u64 hash, length;
};

#define PHP_TYPE_MASK 15
#define PHP_TYPE_STRING 6
#define PHP_TYPE_OBJECT 8
#define PHP_CLASS_NAME_AT 8

/* zend_execute(), zend_call_function() and zend_generator_resume(), which call the loop. */
#define PHP_LAUNCHER_COUNT 3

/* The native frame of the loop, execute_ex(), in which the JIT's code runs too. */
struct php_loop_frame {
    __u64 body; /* follows an instruction at which the frame is complete */
    struct php_launcher {
        __s32 start; /* from `body` */
        __u32 size;
    } launchers[PHP_LAUNCHER_COUNT]; /* all empty if the frame is not known */
    __u32 size;                      /* up to the return address */
    __u32 has_frame_pointer;
};

struct php_offsets {
    __u16 current_frame;     /* in executor_globals */
    __u16 function_file;     /* of a php_source */
    __u8 generator_frame;    /* these two are in zend_generator */
    __u8 generator_delegate; /* the one that it yields from */
};

struct php_layout {
    __u64 globals;
    struct php_loop_frame loop;
    struct php_offsets at;
    __u16 has_perf_map; /* known only to an instance */
    __u64 code_start, code_size;
};
