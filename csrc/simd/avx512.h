/* The vector operations of portable.h, in AVX-512. */
#define WIDTH 16
typedef __m512 vec;

INLINE vec v_set(float x) { return _mm512_set1_ps(x); }
INLINE vec v_load(const float *p) { return _mm512_loadu_ps(p); }
INLINE void v_store(float *p, vec a) { _mm512_storeu_ps(p, a); }
INLINE vec v_load_shorts(const int16_t *p) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)p)));
}
INLINE void v_store_shorts(int16_t *p, vec a) {
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(a)));
}
INLINE vec v_sqrt(vec a) { return _mm512_sqrt_ps(a); }
INLINE vec v_add(vec a, vec b) { return _mm512_add_ps(a, b); }
INLINE vec v_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
INLINE vec v_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
INLINE vec v_div(vec a, vec b) { return _mm512_div_ps(a, b); }
INLINE vec v_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec v_max(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec v_min(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}
INLINE vec v_keep(uint32_t bits, vec a) { return _mm512_maskz_mov_ps((__mmask16)bits, a); }
INLINE vec v_shift_left(vec a) { return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23)); }
INLINE vec v_exponent_field(vec a) { return _mm512_cvtepi32_ps(_mm512_srli_epi32(_mm512_castps_si512(a), 23)); }
INLINE uint32_t v_at_least(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
INLINE float v_sum(vec a) { return _mm512_reduce_add_ps(a); }
INLINE float v_largest(vec a) { return _mm512_reduce_max_ps(a); }
INLINE vec v_load_quads(const float *p, const int32_t *places) {
    vec quads = _mm512_broadcast_f32x4(_mm_loadu_ps(p + places[0]));
    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(p + places[4]), 1);
    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(p + places[8]), 2);
    return _mm512_insertf32x4(quads, _mm_loadu_ps(p + places[12]), 3);
}
INLINE void v_transpose_quads(vec four[4]) {
    vec a = _mm512_unpacklo_ps(four[0], four[1]);
    vec b = _mm512_unpackhi_ps(four[0], four[1]);
    vec c = _mm512_unpacklo_ps(four[2], four[3]);
    vec d = _mm512_unpackhi_ps(four[2], four[3]);
    four[0] = _mm512_shuffle_ps(a, c, 0x44);
    four[1] = _mm512_shuffle_ps(a, c, 0xee);
    four[2] = _mm512_shuffle_ps(b, d, 0x44);
    four[3] = _mm512_shuffle_ps(b, d, 0xee);
}
