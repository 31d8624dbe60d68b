/* The tables that all profiles of one OTLP message refer to by index. Index 0 of each is "none".
 * Running out of memory is sticky, and fails `message`. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "store/record.h"

typedef struct OtlpDictionary {
    Buffer message;           /* the ProfilesDictionary so far */
    uint32_t memo_dictionary; /* of the memos in which frames keep their location */
    /* Their keys are the encoded entries. */
    Table mappings, locations, functions, strings, attributes, stacks;
    Buffer text, inner, entry, stack; /* scratch */
} OtlpDictionary;

void otlp_dictionary_init(OtlpDictionary *dictionary);
void otlp_dictionary_clear(OtlpDictionary *dictionary);

uint32_t otlp_string(OtlpDictionary *dictionary, const char *text);
/* 0 if the value is NULL or empty. */
uint32_t otlp_text_attribute(OtlpDictionary *dictionary, const char *key, const char *value);
uint32_t otlp_number_attribute(OtlpDictionary *dictionary, const char *key, uint64_t value);
/* The frames are outermost first, and may lack names. */
uint32_t otlp_stack(OtlpDictionary *dictionary, Frame *const *frames, size_t depth);
