/* Splatting, blurring and slicing. One visit to a pixel ends an iteration of mean field and begins the next, so the
 * marginals in between are never stored. */

/* rows += the filter's slices, for `count` pixels from `first`. It fetches the corners of those `ahead` of them. */
INLINE void slice(const fcrf_band_filter *filter, int64_t stride, int64_t first, int64_t count, int64_t ahead,
                  float *rows) {
    const float *blurred = filter->blurred;
    const float *after = filter->after;
    const float gain = filter->gain;
    WITH_CORNERS(filter->n_corners, {
        const int32_t *vertices = filter->vertices + first * n_corners;
        const float *weights = filter->weights + first * n_corners;
        for (int64_t p = 0; p < count; p++, rows += stride, vertices += n_corners, weights += n_corners) {
            PREFETCH(vertices + ahead * n_corners);
            PREFETCH(weights + ahead * n_corners);
            const vec factor = v_set(after ? gain * after[first + p] : gain);
            FOR_BLOCKS(stride, {
                vec sums[BLOCK];
                for (int b = 0; b < n; b++) {
                    sums[b] = v_mul(v_set(weights[0]), v_load(blurred + vertices[0] * stride + at + b * WIDTH));
                }
                for (int64_t c = 1; c < n_corners; c++) {
                    for (int b = 0; b < n; b++) {
                        const vec value = v_load(blurred + vertices[c] * stride + at + b * WIDTH);
                        sums[b] = v_fma(v_set(weights[c]), value, sums[b]);
                    }
                }
                for (int b = 0; b < n; b++) {
                    v_store(rows + at + b * WIDTH, v_fma(sums[b], factor, v_load(rows + at + b * WIDTH)));
                }
            })
        }
    })
}

#define SPLAT_CORNERS 6
#define FEW_LABELS 4

/* Adds a row to `count` of a pixel's corners. All their places are read first, so that no load waits to learn where an
 * earlier store went. */
INLINE void splat_corners(const int32_t *vertices, const float *weights, const int count, const float *row, vec factor,
                          int64_t stride, float *sums) {
    float *targets[SPLAT_CORNERS];
    vec shares[SPLAT_CORNERS];
    for (int c = 0; c < count; c++) {
        targets[c] = sums + vertices[c] * stride;
        shares[c] = v_set(weights[c]);
    }
    for (int64_t j = 0; j < stride; j += WIDTH) {
        const vec value = v_mul(v_load(row + j), factor);
        vec totals[SPLAT_CORNERS];
        for (int c = 0; c < count; c++) {
            totals[c] = v_fma(shares[c], value, v_load(targets[c] + j));
        }
        for (int c = 0; c < count; c++) {
            v_store(targets[c] + j, totals[c]);
        }
    }
}

INLINE void splat(const fcrf_band_filter *filter, int64_t stride, int64_t first, int64_t count, const float *rows) {
    float *sums = filter->sums;
    const float *before = filter->before;
    WITH_CORNERS(filter->n_corners, {
        const int32_t *vertices = filter->vertices + first * n_corners;
        const float *weights = filter->weights + first * n_corners;
        for (int64_t p = 0; p < count; p++, rows += stride, vertices += n_corners, weights += n_corners) {
            const vec factor = v_set(before ? before[first + p] : 1);
            int64_t c = 0;
            for (; c + SPLAT_CORNERS <= n_corners; c += SPLAT_CORNERS) {
                splat_corners(vertices + c, weights + c, SPLAT_CORNERS, rows, factor, stride, sums);
            }
            if (c + 3 <= n_corners) {
                splat_corners(vertices + c, weights + c, 3, rows, factor, stride, sums);
                c += 3;
            }
            for (; c < n_corners; c++) {
                splat_corners(vertices + c, weights + c, 1, rows, factor, stride, sums);
            }
        }
    })
}

/* In three loops, so that the long chains of different pixels overlap. */
INLINE void softmax_rows(const float *padding, int64_t stride, int64_t count, float *rows) {
    float tops[FCRF_RUN_PIXELS];
    for (int64_t p = 0; p < count; p++) {
        tops[p] = largest_sum(rows + p * stride, padding, stride);
    }
    for (int64_t p = 0; p < count; p++) {
        for (int64_t k = p * stride; k < (p + 1) * stride; k += WIDTH) {
            v_store(rows + k, v_exp(v_sub(v_load(rows + k), v_set(tops[p]))));
        }
    }
    for (float *row = rows; row < rows + count * stride; row += stride) {
        vec total = v_load(row);
        for (int64_t j = WIDTH; j < stride; j += WIDTH) {
            total = v_add(total, v_load(row + j));
        }
        const vec inverse = v_set(1 / v_sum(total));
        for (int64_t j = 0; j < stride; j += WIDTH) {
            v_store(row + j, v_mul(v_load(row + j), inverse));
        }
    }
}

/* The same where labels would fill few lanes, so each pixel has one. The padding stays as it is. */
INLINE void softmax_few_labels(int64_t n_labels, int64_t stride, int64_t count, float *rows) {
    float by_label[FEW_LABELS][FCRF_RUN_PIXELS];
    for (int64_t j = 0; j < n_labels; j++) {
        v_store(by_label[j] + (count - 1) / WIDTH * WIDTH, v_set(0));
        for (int64_t p = 0; p < count; p++) {
            by_label[j][p] = rows[p * stride + j];
        }
    }
    for (int64_t p = 0; p < count; p += WIDTH) {
        vec top = v_load(by_label[0] + p);
        for (int64_t j = 1; j < n_labels; j++) {
            top = v_max(top, v_load(by_label[j] + p));
        }
        vec total = v_set(0);
        for (int64_t j = 0; j < n_labels; j++) {
            const vec factor = v_exp(v_sub(v_load(by_label[j] + p), top));
            v_store(by_label[j] + p, factor);
            total = v_add(total, factor);
        }
        const vec inverse = v_div(v_set(1), total);
        for (int64_t j = 0; j < n_labels; j++) {
            v_store(by_label[j] + p, v_mul(v_load(by_label[j] + p), inverse));
        }
    }
    for (int64_t j = 0; j < n_labels; j++) {
        for (int64_t p = 0; p < count; p++) {
            rows[p * stride + j] = by_label[j][p];
        }
    }
}

INLINE void visit_run(const fcrf_band_visit *visit, int64_t stride, int64_t first, int64_t count) {
    const int64_t n_labels = visit->n_labels;
    const float *padding = visit->padding;
    const int has_few_labels = n_labels <= FEW_LABELS;
    const vec filler = v_set(visit->takes_softmax && !has_few_labels ? -INFINITY : 0);
    const float *given = visit->given;
    float *rows = visit->scratch;
    const int64_t ahead = first + 3 * count <= visit->n_pixels ? 2 * count : 0;
    for (int64_t p = 0; p < count; p++) {
        float *row = rows + p * stride;
        const float *own = given ? given + (first + p) * n_labels : NULL; /* its padding is the next pixels' values */
        PREFETCH(own ? own + ahead * n_labels : row);
        if (own && (visit->n_pixels - first - p) * n_labels < stride) {
            own = memcpy(row, own, (size_t)n_labels * sizeof(float));
        }
        for (int64_t j = 0; j < stride; j += WIDTH) {
            v_store(row + j, v_if_less(v_load(padding + j), v_set(0), filler, own ? v_load(own + j) : v_set(0)));
        }
    }
    for (const fcrf_band_filter *filter = visit->filters; filter < visit->filters + visit->n_filters; filter++) {
        if (filter->blurred) {
            slice(filter, stride, first, count, ahead, rows);
        }
    }
    if (visit->takes_softmax && has_few_labels) {
        softmax_few_labels(n_labels, stride, count, rows);
    } else if (visit->takes_softmax) {
        softmax_rows(padding, stride, count, rows);
    }
    for (const fcrf_band_filter *filter = visit->filters; filter < visit->filters + visit->n_filters; filter++) {
        if (filter->sums) {
            splat(filter, stride, first, count, rows);
        }
    }
    for (int64_t p = 0; visit->values && p < count; p++) {
        float *values = visit->values + (first + p) * n_labels;
        if ((visit->n_pixels - first - p) * n_labels < stride) { /* the next band is another thread's */
            memcpy(values, rows + p * stride, (size_t)n_labels * sizeof(float));
            continue;
        }
        for (int64_t j = 0; j < stride; j += WIDTH) { /* the next pixels overwrite the padding */
            v_store(values + j, v_load(rows + p * stride + j));
        }
    }
    for (int64_t p = 0; visit->labels && p < count; p++) {
        const float *row = rows + p * stride;
        visit->labels[first + p] = first_reaching(row, padding, stride, largest_sum(row, padding, stride));
    }
}

static void visit_band(const fcrf_band_visit *visit) {
    unsigned mode = flush_denormals();
    WITH_STRIDE(visit->stride, {
        for (int64_t first = 0; first < visit->n_pixels; first += FCRF_RUN_PIXELS) {
            const int64_t left = visit->n_pixels - first;
            visit_run(visit, stride, first, left < FCRF_RUN_PIXELS ? left : FCRF_RUN_PIXELS);
        }
    })
    restore_denormals(mode);
}

/* Between a band's rows, from 1 on, and those of the whole lattice that `places` names: adds the band's to the whole,
 * or with `is_fetch` copies the whole's to the band. */
static void exchange_rows(float *whole, const int32_t *places, int64_t count, int64_t row_size, float *band,
                          int is_fetch) {
    WITH_STRIDE(row_size, {
        for (int64_t k = 0; k < count; k++) {
            float *shared = whole + places[k] * stride;
            float *own = band + (k + 1) * stride;
            for (int64_t j = 0; j < stride; j += WIDTH) {
                if (is_fetch) {
                    v_store(own + j, v_load(shared + j));
                } else {
                    v_store(shared + j, v_add(v_load(shared + j), v_load(own + j)));
                }
            }
        }
    })
}

/* out = rows + half of each neighbour along one axis, for the vertices from `first` up to `end`. */
static void blur_rows(const float *rows, const int32_t *neighbours, int64_t first, int64_t end, int64_t row_size,
                      float *out) {
    unsigned mode = flush_denormals();
    WITH_STRIDE(row_size, {
        for (int64_t k = first + 1; k <= end; k++) {
            const float *before = rows + neighbours[2 * k] * stride;
            const float *after = rows + neighbours[2 * k + 1] * stride;
            for (int64_t j = 0; j < stride; j += WIDTH) {
                const vec sides = v_add(v_load(before + j), v_load(after + j));
                v_store(out + k * stride + j, v_fma(sides, v_set(0.5f), v_load(rows + k * stride + j)));
            }
        }
    })
    restore_denormals(mode);
}
