/* The vector operations of portable.h, in NEON. */
#include <arm_neon.h>

#define WIDTH 4
typedef float32x4_t vec;

INLINE uint32x4_t lane_bits(void) {
    static const uint32_t bits[WIDTH] = {1, 2, 4, 8};
    return vld1q_u32(bits);
}

INLINE vec v_set(float x) { return vdupq_n_f32(x); }
INLINE vec v_load(const float *p) { return vld1q_f32(p); }
INLINE void v_store(float *p, vec a) { vst1q_f32(p, a); }
INLINE vec v_load_shorts(const int16_t *p) { return vcvtq_f32_s32(vmovl_s16(vld1_s16(p))); }
INLINE void v_store_shorts(int16_t *p, vec a) { vst1_s16(p, vqmovn_s32(vcvtnq_s32_f32(a))); }
INLINE vec v_sqrt(vec a) { return vsqrtq_f32(a); }
INLINE vec v_add(vec a, vec b) { return vaddq_f32(a, b); }
INLINE vec v_sub(vec a, vec b) { return vsubq_f32(a, b); }
INLINE vec v_mul(vec a, vec b) { return vmulq_f32(a, b); }
INLINE vec v_div(vec a, vec b) { return vdivq_f32(a, b); }
INLINE vec v_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec v_max(vec a, vec b) { return vmaxnmq_f32(a, b); }
INLINE vec v_min(vec a, vec b) { return vminnmq_f32(a, b); }
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) { return vbslq_f32(vcltq_f32(a, b), yes, no); }
INLINE vec v_keep(uint32_t bits, vec a) { return vbslq_f32(vtstq_u32(vdupq_n_u32(bits), lane_bits()), a, v_set(0)); }
INLINE vec v_shift_left(vec a) { return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23)); }
INLINE vec v_exponent_field(vec a) { return vcvtq_f32_u32(vshrq_n_u32(vreinterpretq_u32_f32(a), 23)); }
INLINE uint32_t v_at_least(vec a, vec b) { return vaddvq_u32(vandq_u32(vcgeq_f32(a, b), lane_bits())); }
INLINE float v_sum(vec a) { return vaddvq_f32(a); }
INLINE float v_largest(vec a) { return vmaxnmvq_f32(a); }
INLINE vec v_load_quads(const float *p, const int32_t *places) { return vld1q_f32(p + places[0]); }
INLINE void v_transpose_quads(vec four[4]) {
    vec a = vzip1q_f32(four[0], four[2]);
    vec b = vzip2q_f32(four[0], four[2]);
    vec c = vzip1q_f32(four[1], four[3]);
    vec d = vzip2q_f32(four[1], four[3]);
    four[0] = vzip1q_f32(a, c);
    four[1] = vzip2q_f32(a, c);
    four[2] = vzip1q_f32(b, d);
    four[3] = vzip2q_f32(b, d);
}
