/* The vector operations of portable.h, in AVX2 with FMA. */
#define WIDTH 8
typedef __m256 vec;

INLINE vec v_set(float x) { return _mm256_set1_ps(x); }
INLINE vec v_load(const float *p) { return _mm256_loadu_ps(p); }
INLINE void v_store(float *p, vec a) { _mm256_storeu_ps(p, a); }
INLINE vec v_load_shorts(const int16_t *p) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)p)));
}
INLINE void v_store_shorts(int16_t *p, vec a) {
    __m256i whole = _mm256_cvtps_epi32(a);
    _mm_storeu_si128((__m128i *)p, _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
}
INLINE vec v_sqrt(vec a) { return _mm256_sqrt_ps(a); }
INLINE vec v_add(vec a, vec b) { return _mm256_add_ps(a, b); }
INLINE vec v_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
INLINE vec v_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
INLINE vec v_div(vec a, vec b) { return _mm256_div_ps(a, b); }
INLINE vec v_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec v_max(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec v_min(vec a, vec b) { return _mm256_min_ps(a, b); }
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
INLINE vec v_keep(uint32_t bits, vec a) {
    __m256i to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    __m256i signs = _mm256_sllv_epi32(_mm256_set1_epi32((int)bits), to_sign);
    return _mm256_blendv_ps(_mm256_setzero_ps(), a, _mm256_castsi256_ps(signs));
}
INLINE vec v_shift_left(vec a) { return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23)); }
INLINE vec v_exponent_field(vec a) { return _mm256_cvtepi32_ps(_mm256_srli_epi32(_mm256_castps_si256(a), 23)); }
INLINE uint32_t v_at_least(vec a, vec b) { return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ)); }
INLINE float v_sum(vec a) {
    __m128 x = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)));
}
INLINE float v_largest(vec a) {
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_max_ss(x, _mm_movehdup_ps(x)));
}
INLINE vec v_load_quads(const float *p, const int32_t *places) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(p + places[0])), _mm_loadu_ps(p + places[4]), 1);
}
INLINE void v_transpose_quads(vec four[4]) {
    vec a = _mm256_unpacklo_ps(four[0], four[1]);
    vec b = _mm256_unpackhi_ps(four[0], four[1]);
    vec c = _mm256_unpacklo_ps(four[2], four[3]);
    vec d = _mm256_unpackhi_ps(four[2], four[3]);
    four[0] = _mm256_shuffle_ps(a, c, 0x44);
    four[1] = _mm256_shuffle_ps(a, c, 0xee);
    four[2] = _mm256_shuffle_ps(b, d, 0x44);
    four[3] = _mm256_shuffle_ps(b, d, 0xee);
}
