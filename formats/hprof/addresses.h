/* Numbers the objects of a dump. An object's id is its address, so a bit for every eight bytes of
 * the heap tells where they are, and counting bits gives the number. That takes under a byte an
 * object, in whatever order they come. */
#pragma once

#include "base/array.h"
#include "base/table.h"

#define ADDRESS_GRAIN 8
#define NO_OBJECT UINT32_MAX

typedef struct AddressPage AddressPage;

typedef struct Addresses {
    Table regions;
    ARRAY(AddressPage) pages;
    uint64_t last_key; /* neighbours come together, so the last region is remembered */
    void *last_region;
    uint64_t count;
    uint64_t all_bits; /* of every address */
} Addresses;

Addresses addresses_of_none(void);
void addresses_clear(Addresses *addresses);

/* Returns 0, -ENOMEM, or -E2BIG. One may come twice. The address must be a multiple of the grain.
 */
int addresses_add(Addresses *addresses, uint64_t address);
/* After the last has been added, and before the rest is used. */
void addresses_number(Addresses *addresses);

/* Below `count`, or NO_OBJECT. */
uint32_t addresses_find(Addresses *addresses, uint64_t address);
/* How far it is to the next object, or 0 if that is over a few kilobytes. */
uint32_t addresses_gap(Addresses *addresses, uint64_t address);
