/* The vector operations for any processor, and their meaning for every instruction set. A `vec` is WIDTH floats. */
#define WIDTH 4

/* GCC and clang have a vector type on every processor. Loops over lanes would take GCC many times as long to compile,
 * and it would leave most of them scalar. */
#ifdef __GNUC__
typedef float vec __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t lane_bits __attribute__((vector_size(4 * WIDTH)));
typedef float loose_vec __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));

#define LANE(a, i) (a)[i]
#define NO_CONSTANT_STRIDES /* which would double the time to compile a backend that few processors need */

INLINE vec v_set(float x) { return (vec){x, x, x, x}; }
INLINE vec v_load(const float *p) { return *(const loose_vec *)p; }
INLINE void v_store(float *p, vec a) { *(loose_vec *)p = a; }
INLINE vec v_add(vec a, vec b) { return a + b; }
INLINE vec v_sub(vec a, vec b) { return a - b; }
INLINE vec v_mul(vec a, vec b) { return a * b; }
INLINE vec v_div(vec a, vec b) { return a / b; }
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) {
    const lane_bits is_less = (lane_bits)(a < b);
    return (vec)((is_less & (lane_bits)yes) | (~is_less & (lane_bits)no));
}
INLINE vec v_keep(uint32_t bits, vec a) {
    const lane_bits own = {1, 2, 4, 8};
    return (vec)((lane_bits)((own & bits) == own) & (lane_bits)a);
}
INLINE vec v_shift_left(vec a) { return (vec)((lane_bits)a << 23); }
/* The field becomes the low bits of 2^23, where each counts 1. */
INLINE vec v_exponent_field(vec a) { return (vec)((lane_bits)a >> 23 | (lane_bits)v_set(0x1p23f)) - 0x1p23f; }
INLINE uint32_t v_at_least(vec a, vec b) {
    const lane_bits bits = (lane_bits)(a >= b) & (lane_bits){1, 2, 4, 8};
    return (bits[0] | bits[2]) | (bits[1] | bits[3]);
}
#else
typedef struct {
    float lane[WIDTH];
} vec;

#define LANE(a, i) (a).lane[i]
#define LANEWISE(expression)           \
    vec result;                        \
    for (int i = 0; i < WIDTH; i++) {  \
        result.lane[i] = (expression); \
    }                                  \
    return result

INLINE uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
INLINE float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE vec v_set(float x) { LANEWISE(x); }
INLINE vec v_load(const float *p) { LANEWISE(p[i]); }
INLINE void v_store(float *p, vec a) {
    for (int i = 0; i < WIDTH; i++) {
        p[i] = a.lane[i];
    }
}
INLINE vec v_add(vec a, vec b) { LANEWISE(a.lane[i] + b.lane[i]); }
INLINE vec v_sub(vec a, vec b) { LANEWISE(a.lane[i] - b.lane[i]); }
INLINE vec v_mul(vec a, vec b) { LANEWISE(a.lane[i] * b.lane[i]); }
INLINE vec v_div(vec a, vec b) { LANEWISE(a.lane[i] / b.lane[i]); }
/* a < b ? yes : no */
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) { LANEWISE(a.lane[i] < b.lane[i] ? yes.lane[i] : no.lane[i]); }
/* Lane i where bit i is set, and 0 elsewhere. */
INLINE vec v_keep(uint32_t bits, vec a) { LANEWISE(bits >> i & 1 ? a.lane[i] : 0.0f); }
/* The lanes' bits, shifted by the 23 of a mantissa. */
INLINE vec v_shift_left(vec a) { LANEWISE(from_bits(bits_of(a.lane[i]) << 23)); }
INLINE vec v_exponent_field(vec a) { LANEWISE((float)(bits_of(a.lane[i]) >> 23)); }
/* Bit i says whether a >= b in lane i. */
INLINE uint32_t v_at_least(vec a, vec b) {
    uint32_t bits = 0;
    for (int i = 0; i < WIDTH; i++) {
        bits |= (uint32_t)(a.lane[i] >= b.lane[i]) << i;
    }
    return bits;
}
#endif

INLINE float larger(float a, float b) { return a > b ? a : b; }

INLINE vec v_fma(vec a, vec b, vec c) { return v_add(v_mul(a, b), c); }
/* b where a is NaN. */
INLINE vec v_max(vec a, vec b) { return v_if_less(b, a, a, b); }
INLINE vec v_min(vec a, vec b) { return v_if_less(a, b, a, b); }
INLINE vec v_sqrt(vec a) {
    return v_load((const float[]){sqrtf(LANE(a, 0)), sqrtf(LANE(a, 1)), sqrtf(LANE(a, 2)), sqrtf(LANE(a, 3))});
}
INLINE vec v_load_shorts(const int16_t *p) { return v_load((const float[]){p[0], p[1], p[2], p[3]}); }
/* Rounds each lane to the nearest integer that 16 bits hold. */
INLINE void v_store_shorts(int16_t *p, vec a) {
    a = v_min(v_max(a, v_set(INT16_MIN)), v_set(INT16_MAX));
    for (int i = 0; i < WIDTH; i++) {
        p[i] = (int16_t)(LANE(a, i) + (LANE(a, i) < 0 ? -0.5f : 0.5f));
    }
}
INLINE float v_sum(vec a) { return (LANE(a, 0) + LANE(a, 2)) + (LANE(a, 1) + LANE(a, 3)); }
INLINE float v_largest(vec a) { return larger(larger(LANE(a, 0), LANE(a, 2)), larger(LANE(a, 1), LANE(a, 3))); }
/* Each four lanes are a quad. Quad k is the four floats at p + places[4 * k]. */
INLINE vec v_load_quads(const float *p, const int32_t *places) { return v_load(p + places[0]); }
/* Within each quad, lane i of vector j trades places with lane j of vector i. */
INLINE void v_transpose_quads(vec four[4]) {
    const vec a = four[0], b = four[1], c = four[2], d = four[3];
    for (int j = 0; j < 4; j++) {
        four[j] = v_load((const float[]){LANE(a, j), LANE(b, j), LANE(c, j), LANE(d, j)});
    }
}
