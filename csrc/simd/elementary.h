/* exp, log and row reductions, on any instruction set. */

/* Adding this to a small float rounds it to an integer, and leaves that integer in the low bits. */
#define ROUNDER 12582912.0f

/* exp(x) for x <= 0, to float32 accuracy. It is 0 from -88 down, and for NaN. */
INLINE vec v_exp(vec x) {
    x = v_max(x, v_set(-88.0f));
    vec biased = v_fma(x, v_set(1.44269504f), v_set(ROUNDER + 127));
    vec k = v_sub(biased, v_set(ROUNDER + 127));
    vec r = v_fma(k, v_set(-0.693145752f), x); /* x - k log 2, with log 2 in two parts */
    r = v_fma(k, v_set(-1.42860682e-6f), r);
    vec series = v_fma(v_set(1.0f / 5040), r, v_set(1.0f / 720));
    series = v_fma(series, r, v_set(1.0f / 120));
    series = v_fma(series, r, v_set(1.0f / 24));
    series = v_fma(series, r, v_set(1.0f / 6));
    series = v_fma(series, r, v_set(0.5f));
    series = v_fma(series, r, v_set(1.0f));
    series = v_fma(series, r, v_set(1.0f));
    return v_mul(series, v_shift_left(biased));
}

/* Splits x, in [1e-30, 1e30], into 2^power * (1 + f), and returns f, which is in [-0.3, 0.42]. */
INLINE vec split_power(vec x, vec *power) {
    vec field = v_exponent_field(v_mul(x, v_set(1.41421356f)));
    *power = v_sub(field, v_set(127));
    return v_fma(x, v_shift_left(v_sub(v_set(ROUNDER + 254), field)), v_set(-1.0f));
}

/* log(x) to float32 accuracy. The series is the minimax one, within 4e-8. */
INLINE vec v_log(vec x) {
    vec power;
    vec f = split_power(x, &power);
    vec series = v_fma(v_set(-0.100367296f), f, v_set(0.163378302f));
    series = v_fma(series, f, v_set(-0.173262361f));
    series = v_fma(series, f, v_set(0.198880313f));
    series = v_fma(series, f, v_set(-0.249614237f));
    series = v_fma(series, f, v_set(0.33335268f));
    series = v_fma(series, f, v_set(-0.500005853f));
    series = v_fma(series, f, v_set(1.0f));
    return v_fma(series, f, v_mul(power, v_set(0.693147181f)));
}

/* log(x) within 1%: for choosing step sizes, never for results. */
INLINE vec v_rough_log(vec x) {
    vec power;
    vec f = split_power(x, &power);
    vec series = v_fma(v_set(-0.22f), f, v_set(0.35f));
    series = v_fma(series, f, v_set(-0.5f));
    series = v_fma(series, f, v_set(1.0f));
    return v_fma(series, f, v_mul(power, v_set(0.693147181f)));
}

/* The largest of a[j] + b[j]. */
INLINE float largest_sum(const float *a, const float *b, int64_t stride) {
    vec top = v_add(v_load(a), v_load(b));
    for (int64_t j = WIDTH; j < stride; j += WIDTH) {
        top = v_max(v_add(v_load(a + j), v_load(b + j)), top);
    }
    return v_largest(top);
}

/* The lowest j with a[j] + b[j] >= top, or 0 if there is none. */
INLINE int32_t first_reaching(const float *a, const float *b, int64_t stride, float top) {
    for (int64_t at = 0; at < stride; at += 32) {
        uint32_t bits = 0;
        for (int64_t j = at; j < at + 32 && j < stride; j += WIDTH) {
            bits |= v_at_least(v_add(v_load(a + j), v_load(b + j)), v_set(top)) << (j - at);
        }
        if (bits) {
            return (int32_t)at + lowest_bit(bits);
        }
    }
    return 0;
}

/* Runs the statement with `stride` as a constant when a row is one block, so that loops over it unroll. */
#ifdef NO_CONSTANT_STRIDES
#define WITH_STRIDE(value, ...)         \
    {                                   \
        const int64_t stride = (value); \
        __VA_ARGS__;                    \
    }
#else
#define WITH_STRIDE(value, ...)           \
    if ((value) == WIDTH) {               \
        const int64_t stride = WIDTH;     \
        __VA_ARGS__;                      \
    } else if ((value) == 2 * WIDTH) {    \
        const int64_t stride = 2 * WIDTH; \
        __VA_ARGS__;                      \
    } else if ((value) == 3 * WIDTH) {    \
        const int64_t stride = 3 * WIDTH; \
        __VA_ARGS__;                      \
    } else {                              \
        const int64_t stride = (value);   \
        __VA_ARGS__;                      \
    }
#endif
