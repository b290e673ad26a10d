/* Numbers the vertices of a lattice, in a hash table with linear probing. */
#include "image.h"

void fcrf_axis_steps(int64_t n_features, uint64_t *steps) {
    uint64_t all = 0;
    for (int64_t i = 0; i <= n_features; i++) {
        all += fcrf_coordinate_key(i);
    }
    for (int64_t i = 0; i <= n_features; i++) {
        steps[i] = all - (uint64_t)(n_features + 1) * fcrf_coordinate_key(i);
    }
}

/* The slot that has the key, or else the empty one that would. */
static inline fcrf_vertex_slot *find(fcrf_vertex_slot *slots, int n_bits, uint64_t key) {
    uint64_t place = (key ^ key >> 29) * 0x9e3779b97f4a7c15u >> (64 - n_bits);
    while (slots[place].key != key && slots[place].number) {
        place = (place + 1) & (((uint64_t)1 << n_bits) - 1);
    }
    return slots + place;
}

void fcrf_number_vertices(fcrf_vertex_table *table, const uint64_t *keys, int64_t count, int32_t *numbers) {
    fcrf_vertex_table own = *table; /* a copy, which the stores below cannot alias */
    for (int64_t k = 0; k < count; k++) {
        fcrf_vertex_slot *slot = find(own.slots, own.n_bits, keys[k]);
        if (!slot->number) {
            own.keys[own.n_vertices] = keys[k];
            *slot = (fcrf_vertex_slot){keys[k], ++own.n_vertices};
        }
        numbers[k] = (int32_t)slot->number;
    }
    *table = own;
}

void fcrf_link_vertices(const fcrf_vertex_table *table, uint64_t step, int64_t first, int64_t end,
                        int32_t *neighbours) {
    for (int64_t row = first + 1; row <= end; row++) {
        const int64_t next = find(table->slots, table->n_bits, table->keys[row - 1] + step)->number;
        neighbours[2 * row + 1] = (int32_t)next;
        neighbours[2 * next] = (int32_t)row; /* row 0 is never blurred, so its neighbours do not matter */
    }
}
