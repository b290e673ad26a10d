/* x moved towards 0 by `amount`, stopping there: the proximal step of an L1 penalty. */
INLINE float shrink(float x, float amount) {
    float above = x > -amount ? x : -amount;
    return x - (above < amount ? above : amount);
}

INLINE vec v_shrink(vec x, vec amount) { return v_sub(x, v_min(v_max(x, v_sub(v_set(0), amount)), amount)); }
