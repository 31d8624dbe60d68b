/* The few numbers of V8's that depend on the CPU. */
#pragma once

#ifdef ARCH_ARM64
#define V8_ADDRESS_BITS 48
#define V8_CODE_ALIGNMENT 32
#define V8_CODE_HEADER_SIZE_IN_18 96
/* From a frame pointer, the ninth argument of a compiled regular expression. */
#define V8_FRAME_REGEXP_AT 96
/* Where such a frame has no marker, whether it starts with its subject or with no object. */
#define V8_REGEXP_STARTS_WITH_SUBJECT false
#else
#define V8_ADDRESS_BITS 47
#define V8_CODE_ALIGNMENT 64
#define V8_CODE_HEADER_SIZE_IN_18 128
#define V8_FRAME_REGEXP_AT 32
#define V8_REGEXP_STARTS_WITH_SUBJECT true
#endif
